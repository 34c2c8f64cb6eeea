package mirror

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

func TestRecorder(t *testing.T) {
	root, dir := workspace.Resolve(t.TempDir()), t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	write := func(name, content string) error { return os.WriteFile(at(name), []byte(content), 0o600) }
	r := New(dir, 0).Record(root, "id", false)
	errs := []error{
		write("log", "old\n"), write("same", "old\n"),
		r.Expect(at("log"), false), r.Expect(at("new"), false), r.Expect(at("new"), true),
		r.Expect(at("same"), true), r.Expect(at("never"), true),
		write("log", "old\nmore\n"), write("new", "whole\n"),
		r.Follow(at("outer"), true),
	}
	want := map[string]string{"log": "more\n", "new": "---\nwhole\n", "same": "", "never": "", "outer": "---\nlast\n"}
	for i := range 2 * maxTails {
		name := fmt.Sprint("inner", i)
		errs, want[name] = append(errs, r.Follow(at(name), true), write(name, name)), "---\n"+name
	}
	if err := errors.Join(append(errs, write("outer", "last\n"), r.Close())...); err != nil {
		t.Fatal(err)
	}
	for name, want := range want {
		got, _ := os.ReadFile(filepath.Join(dir, name))
		if separator.ReplaceAllString(string(got), "---") != want {
			t.Errorf("the mirror of %s holds %q, want %q", name, got, want)
		}
	}
}
