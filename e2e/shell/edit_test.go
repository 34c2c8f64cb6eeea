//go:build unix

package shell

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

func (s *server) edit(path, old, text string) result {
	s.Helper()
	return s.call("edit_file", args{"path": path, "old_text": old, "new_text": text})
}

func TestEditFile(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		const before = "#!/bin/sh\r\necho one\r\necho two\r\n"
		w.write("run.sh", before)
		w.write(".env", "KEY=1\n")
		w.write("../outside", "a")
		w.host("ln -s run.sh link")
		s := w.serve()
		for old, says := range map[string]string{"echo": "2 times", "echo twx": "3\techo two"} {
			if r := s.edit("run.sh", old, "x"); r.ExitCode != 1 || r.Meta.ChangeID != "" ||
				!strings.Contains(r.Stderr, says) {
				w.Errorf("%s: %s", old, r.text)
			}
		}
		w.says(s.edit("missing", "a", "b").Stderr, "no such file")
		for path, reason := range map[string]string{".env": "PROTECTED_PATH", "../outside": "OUTSIDE_WORKSPACE"} {
			if r := s.edit(path, "a", "b"); r.refusal.Reason != reason {
				w.Errorf("%s: %s", path, r.text)
			}
		}
		r := s.edit("link", "one\necho two", "1\necho 2")
		w.says(r.Stdout, "-echo one\n", "+echo 2\n")
		w.wantWrites(r, "modify run.sh")
		w.wantFile("link", "#!/bin/sh\r\necho 1\r\necho 2\r\n")
		if info, err := os.Stat(w.path("run.sh")); err != nil || info.Mode() != 0o755 {
			w.Errorf("the mode is lost: %v, %v", info, err)
		}
		s.call("edit_file", args{"path": "run.sh", "old_text": "echo ", "new_text": "", "replace_all": true})
		w.wantFile("run.sh", "#!/bin/sh\r\n1\r\n2\r\n")
		w.undoAll()
		w.wantFile("run.sh", before)
	})
}

func TestAFileGrantedAloneCanBeEdited(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("../todo", "one two")
		s := w.serve("write: [~/todo]")
		w.says(s.edit("../todo", "one ", "").Stdout, "+two")
		w.wantFile("../todo", "two")
		s.call("write_file", args{"path": "../todo", "content": "3"})
		w.wantFile("../todo", "3")
	})
}

func TestAFileCanBeWrittenToTheTempDirectory(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		s := w.serve()
		s.call("write_file", args{"path": "$TMPDIR/draft", "content": "one"})
		w.lacks(s.ok(`cat "$TMPDIR/draft"; ls`, "one").Stdout, "TMPDIR")
	})
}

func TestEditsSideBySideAllHold(t *testing.T) {
	w := best(t)
	w.write("f", "0 1 2 3 4 5 6 7")
	s := w.serve()
	for i := range 8 {
		s.sendTo("edit_file", fmt.Sprint(i), args{"path": "f", "old_text": fmt.Sprint(i), "new_text": "x"})
	}
	for i := range 8 {
		s.await(fmt.Sprint(i))
	}
	w.wantFile("f", "x x x x x x x x")
}

// A model reads the tool list in every conversation, and some read only structuredContent.
func TestWhatAModelReadsIsShort(t *testing.T) {
	w := best(t)
	s := w.serve()
	list := s.client.Request("tools/list", nil).Result
	if t.Log("tools/list:", len(list)); len(list) > 6500 || strings.Count(string(list), `"exit_code"`) > 3 {
		t.Errorf("%d bytes: %s", len(list), list)
	}
	for _, script := range []string{"for i in $(seq 100); do echo hi; done",
		"for i in {1..100}; do ls /$i 2>/dev/null; done"} {
		data, err := json.Marshal(s.client.Call("execute_command", args{"command": script}).StructuredContent)
		if t.Log(script, len(data)); err != nil || len(data) >= 1000 {
			t.Errorf("%d bytes: %s", len(data), data)
		}
	}
}
