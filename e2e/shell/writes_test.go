//go:build unix

package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

var separator = regexp.MustCompile(`(?m)^--- sinkguard:overwrite ts=(\S+) record_id=(\S+) ---$`)

// wantMirror compares a mirror, in which "---" stands for a separator.
func (w *world) wantMirror(name, want string) {
	w.Helper()
	if got := separator.ReplaceAllString(w.read("../mirror/"+name), "---"); got != want {
		w.Errorf("the mirror of %s holds %.300q, want %.300q", name, got, want)
	}
}

func (w *world) wantWrites(r result, want ...string) {
	w.Helper()
	var got []string
	for _, write := range r.Meta.Writes {
		got = append(got, write.Op+" "+write.Path)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) || (r.Meta.ChangeID == "") != (len(want) == 0) {
		w.Errorf("want writes %q, got %q in:\n%s", want, got, r.text)
	}
}

func (w *world) undo(args ...string) {
	w.Helper()
	if out, status := w.sinkguard(append([]string{"undo"}, args...)...); status != 0 {
		w.Fatalf("undo %v: status %d: %s", args, status, out)
	}
}

// undoAll undoes changes until there is none left.
func (w *world) undoAll() {
	for range 100 {
		if out, status := w.sinkguard("undo"); status != 0 {
			w.says(out, "nothing to undo")
			return
		}
	}
}

func TestDualWrite(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("sub/log", "the user's\n")
		s := w.serve("mirror_dir: ../mirror")
		r := s.ok("cd sub; echo one > f; seq 2 >> f; echo two | tee f g; echo three | tee -a f >> log; cd ..", "two\n")
		w.wantFile("sub/f", "two\nthree\n")
		listener := w.tier != "none" && w.tier != "seatbelt" // without one, the mirror takes each file as the call left it
		if listener {
			w.wantMirror("sub/f", "---\none\n1\n2\n---\ntwo\nthree\n")
		} else {
			w.wantMirror("sub/f", "---\ntwo\nthree\n")
		}
		w.wantMirror("sub/g", "---\ntwo\n")
		w.wantMirror("sub/log", "three\n")
		m := separator.FindStringSubmatch(w.read("../mirror/sub/g"))
		if _, err := time.Parse(time.RFC3339, m[1]); err != nil || m[2] != r.Meta.ChangeID {
			w.Errorf("change %s has the separator %s", r.Meta.ChangeID, m[0])
		}

		s.ok("{ echo a; echo b >> both; echo c; } >> both; { echo moved; mv old new; } > old", "")
		w.wantMirror("both", "a\nb\nc\n")
		if listener {
			w.wantMirror("old", "---\nmoved\n")
		}
		s.ok("echo file > name; rm name; mkdir name; echo inner > name/x; rm -r name; echo again > name", "")
		job := s.call("execute_command", args{"command": "{ echo cut short; sleep 300; } > slow", "run_in_background": true})
		w.eventually("the job has written", func() bool { return w.read("slow") == "cut short\n" })
		s.call("job", args{"action": "kill", "id": job.JobID})
		w.wantMirror("slow", "---\ncut short\n")
		s.fails("echo x > missing/f")
		w.wantMirror("missing/f", "(missing)")
	})
}

func TestMirrorIsOutOfSight(t *testing.T) {
	w := best(t)
	s := w.serve()
	s.ok("echo needle > f; grep -r needle .", "./f:needle\n")
	if found, _ := filepath.Glob(w.home + "/.local/state/sinkguard/*/*/mirror/f"); len(found) != 1 {
		t.Errorf("found mirrors %v", found)
	}
}

func TestMirrorInsideTheWorkspace(t *testing.T) {
	inTiers(t, "namespaces", func(w *world) {
		s := w.serve("mirror_dir: logs/mirror")
		w.wantWrites(s.ok("echo one > f", ""), "create f")
		s.refuses("echo forged > logs/mirror/f", "PROTECTED_PATH")
		for _, script := range []string{"rm -r logs/mirror", "mv logs other", "sed -i d logs/mirror/f"} {
			s.fails(script)
		}
		w.undo()
		w.says(w.read("logs/mirror/f"), "one\n")
	})
}

func TestNoWriteWithoutItsMirror(t *testing.T) {
	w := best(t)
	w.write("f", "old")
	w.write("../mirror", "a file is in the way")
	s := w.serve("mirror_dir: ../mirror")
	for _, script := range []string{"echo new > f", "echo new >> f", "echo new | tee f", "echo new > g"} {
		w.says(s.refuses(script, "LIMIT").text, "mirror_dir")
	}
	for _, arguments := range []args{{"path": "f", "content": "new"}, {"path": "f", "content": "new", "append": true}, {"path": "d/g", "content": ""}} {
		if r := s.call("write_file", arguments); r.refusal.Reason != "LIMIT" {
			t.Errorf("%v: %s", arguments, r.text)
		}
	}
	w.wantFile("f", "old")
	s.ok("ls -A", "f\n")
}

func TestWriteFile(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("run", "#!/bin/sh\n")
		w.must(os.Chmod(w.path("run"), 0o755)) // whatever the umask
		w.write(".env", "KEY=1")
		w.host("git init -q; ln -s run alias; ln -s .. up; mkdir dir")
		s := w.serve("mirror_dir: ../mirror")
		const text = "a $b `c`\r\n\x00é"
		w.wantWrites(s.call("write_file", args{"path": "a/b/new", "content": text}), "create a", "create a/b", "create a/b/new")
		w.wantWrites(s.call("write_file", args{"path": w.path("a/b/new"), "content": "!", "append": true}), "modify a/b/new")
		w.wantFile("a/b/new", text+"!")
		w.wantMirror("a/b/new", "---\n"+text+"!")
		w.wantWrites(s.call("write_file", args{"path": "alias", "content": ""}), "modify run")
		if info, err := os.Stat(w.path("run")); err != nil || info.Mode() != 0o755 || info.Size() != 0 {
			w.Errorf("run is now %v, %v", info, err)
		}
		for path, reason := range map[string]string{
			"../x": "OUTSIDE_WORKSPACE", "up/x": "OUTSIDE_WORKSPACE", "/etc/x": "OUTSIDE_WORKSPACE", "": "DISALLOWED_ARG", "d/": "DISALLOWED_ARG",
			".git/hooks/pre-commit": "PROTECTED_PATH", ".mcp.json": "PROTECTED_PATH", ".env": "PROTECTED_PATH",
		} {
			if r := s.call("write_file", args{"path": path, "content": "x"}); r.refusal.Reason != reason {
				w.Errorf("%s: want %s, got %s", path, reason, r.text)
			}
		}
		if r := s.call("write_file", args{"path": "run"}); r.refusal.Reason != "DISALLOWED_ARG" {
			w.Errorf("no content: %s", r.text)
		}
		if r := s.call("write_file", args{"path": "dir", "content": "x"}); r.ExitCode != 1 || !strings.Contains(r.Stderr, "directory") {
			w.Errorf("a folder: %s", r.text)
		}
		for range 3 {
			w.undo()
		}
		s.ok("ls; cat run", "alias\ndir\nrun\nup\n#!/bin/sh\n")
		if r := w.serve("profile: readonly").call("write_file", args{"path": "run", "content": "x"}); r.refusal.Reason == "" {
			w.Errorf("the readonly profile wrote: %s", r.text)
		}
	})
}

func TestOversize(t *testing.T) {
	w := best(t)
	big := strings.Repeat("0123456789abcde\n", 65)
	w.write("big", big)
	w.write("../lax.yaml", "shell: {oversize: 1KiB}") // a running server would follow the other's config
	s := w.start(w.command(testkit.Binary(t), "serve", "--config", w.path("../lax.yaml")))
	strict := w.serve("oversize: 1KiB", "profile: pipeline")
	for _, c := range []struct {
		s         *server
		tool      string
		arguments args
	}{
		{s, "write_file", args{"path": "f", "content": big}},
		{s, "execute_command", args{"command": "cat > f <<'E'\n" + big + "E"}},
		{strict, "execute_command", args{"command": "tail -n 100 big | tee f | wc -l"}},
	} {
		w.write("f", "old")
		if r := c.s.call(c.tool, c.arguments); r.refusal.Reason != "OVERSIZE" {
			t.Errorf("%s: %s", c.tool, r.text)
		}
		w.wantFile("f", "old")
		c.arguments["confirm_oversize"] = true
		c.s.call(c.tool, c.arguments)
		w.wantFile("f", big)
	}
	strict.ok("head -n 64 big | tee f | wc -l | tr -d ' '", "64\n")
	w.wantFile("f", big[:1024])
	s.ok("cat big > g; cat big | tee h > /dev/null; cmp g h", "")
}

func TestLongStreamsAreCutInTheMirror(t *testing.T) {
	w := best(t)
	w.serve("mirror_dir: ../mirror", "mirror_size: 1MiB").ok("head -c 3000000 /dev/zero > f; wc -c < f | tr -d ' '", "3000000\n")
	if mirror := w.read("../mirror/f"); len(mirror) > 1<<20 || !strings.Contains(mirror, "3000000") {
		t.Errorf("the mirror has %d bytes, and ends %q", len(mirror), mirror[max(0, len(mirror)-100):])
	}
}

func TestEveryProgramsChangesAreRecorded(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		for _, name := range []string{"edit", "mode", "from", "dir/gone", "mine", "node_modules/dep/x"} {
			w.write(name, "old\n")
		}
		s := w.serve()
		w.wantWrites(s.ok("touch -c nothing", ""))
		w.write("mine", "the user's edit\n")
		r := s.ok("sed -i s/old/new/ edit; chmod +x mode; mv from to; rm -rf dir; sh -c 'echo > made'", "")
		w.wantWrites(r, "create made", "create to", "delete dir", "delete dir/gone", "delete from", "modify edit", "modify mode")
		w.wantWrites(s.ok("cat edit", "new\n"))
		out, _ := w.sinkguard("log", "--diff", r.Meta.ChangeID)
		w.says(out, "sed -i", "-old\n+new\n")
		w.undo()
		s.ok("cat edit from dir/gone mine; ls", "old\nold\nold\nthe user's edit\ndir\nedit\nfrom\nmine\nmode\nnode_modules\n")

		w.says(s.ok("rm -r node_modules", "").text, "cannot restore: node_modules")
		if r := s.ok("touch {1..150}", ""); len(r.Meta.Writes) != 100 || r.Meta.MoreWrites != 50 {
			w.Errorf("listed %d and %d more", len(r.Meta.Writes), r.Meta.MoreWrites)
		}
		w.needListener()
		s.ok("git init -q", "")
		s.refuses("rm -rf .git", "APPROVAL_REQUIRED")
	})
}

func TestRootTooLargeToJournal(t *testing.T) {
	w := best(t)
	for i := range 20 {
		w.write(fmt.Sprint(i), "")
	}
	s := w.serve("journal: {max_files: 10}")
	w.says(s.refuses("touch marker", "LIMIT").text, "shell.journal.max_files")
	s.ok("ls marker 2>/dev/null | wc -l | tr -d ' '", "0\n")
	s = w.serve("journal: {enabled: false, max_files: 10}")
	w.wantWrites(s.ok("echo > marker", ""))
	w.says(s.client.Stderr(), "cannot be undone")
}
