//go:build unix

package journal_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/journal"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	root, err := os.MkdirTemp("", "project")
	check(err)
	defer func() { check(os.RemoveAll(root)) }()
	notes := filepath.Join(root, "notes.txt")
	check(os.WriteFile(notes, []byte("keep me"), 0o644))

	j, err := journal.Open(journal.Config{Root: root, StateDir: filepath.Join(root, ".state")})
	check(err)
	recording, err := j.Begin(context.Background(), journal.Call{Command: "rm notes.txt"})
	check(err)
	check(os.Remove(notes))
	change, err := recording.End()
	check(err)
	for _, w := range change.Writes {
		fmt.Println(w.Op, w.Path)
	}

	_, err = j.Undo(change.ID, false)
	check(err)
	text, err := os.ReadFile(notes)
	check(err)
	fmt.Println(string(text))
	// Output:
	// delete notes.txt
	// keep me
}
