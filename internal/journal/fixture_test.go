//go:build unix

package journal_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

type fixture struct {
	testing.TB
	*journal.Journal
	config  journal.Config
	watched bool // call runs its script under a listener
}

// setup makes a workspace by running script in it.
func setup(t testing.TB, script string, c journal.Config) *fixture {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", dir).Run() })
	c.Root, c.StateDir = filepath.Join(dir, "root"), filepath.Join(dir, "state")
	c.Brief = time.Hour
	f := (&fixture{TB: t, config: c}).reopen()
	f.ok(os.Mkdir(c.Root, 0o755))
	f.sh(script)
	return f
}

// reopen returns the view of another process.
func (f *fixture) reopen() *fixture {
	j, err := journal.Open(f.config)
	f.ok(err)
	return &fixture{f.TB, j, f.config, f.watched}
}

func (f *fixture) store() string {
	return filepath.Join(workspace.StateDirFor(f.config.StateDir, f.config.Root), "journal")
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Fatalf("%s:\n%v\nwant:\n%v", what, got, want)
	}
}

func (f *fixture) sh(script string) string {
	f.Helper()
	cmd := exec.Command("bash", "-ec", "umask 022; "+script)
	cmd.Dir = f.config.Root
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f *fixture) begin(call journal.Call) *journal.Recording {
	f.Helper()
	r, err := f.Begin(f.Context(), call)
	f.ok(err)
	return r
}

func (f *fixture) end(r *journal.Recording) *journal.Change {
	f.Helper()
	c, err := r.End()
	f.ok(err)
	return c
}

func (f *fixture) call(script string) *journal.Change {
	f.Helper()
	r := f.begin(journal.Call{Command: script, Watched: f.watched})
	if f.watched {
		f.under(r, script)
	} else {
		f.sh(script)
	}
	return f.end(r)
}

// bothWays runs a test with no listener, and with one where the system has it.
func bothWays(t *testing.T, test func(t *testing.T, watched bool)) {
	t.Run("unwatched", func(t *testing.T) { test(t, false) })
	if intercept.Available() == nil {
		t.Run("watched", func(t *testing.T) { test(t, true) })
	}
}

func (f *fixture) undo(id string) *journal.Change {
	f.Helper()
	c, err := f.Undo(id, false)
	f.ok(err)
	return c
}

// state describes the tree without the journal's help, one path a line.
func (f *fixture) state() string {
	f.Helper()
	var b strings.Builder
	var visit func(path string)
	visit = func(path string) {
		full := filepath.Join(f.config.Root, path)
		info, err := os.Lstat(full)
		f.ok(err)
		fmt.Fprintf(&b, "\n%q %v", path, info.Mode())
		if info.Mode()&fs.ModeSymlink != 0 {
			target, _ := os.Readlink(full)
			fmt.Fprintf(&b, " %q", target)
			return
		}
		if info.Mode()&0o500 != 0o500 {
			f.ok(os.Chmod(full, info.Mode()|0o500))
			defer func() { f.ok(os.Chmod(full, info.Mode())) }()
		}
		if info.IsDir() {
			entries, err := os.ReadDir(full)
			f.ok(err)
			for _, e := range entries {
				visit(filepath.Join(path, e.Name()))
			}
		} else if info.Mode().IsRegular() {
			data, err := os.ReadFile(full)
			f.ok(err)
			fmt.Fprintf(&b, " %.4x", sha256.Sum256(data))
		}
	}
	visit(".")
	return b.String()
}

// brief lists a change's writes as +created, ~modified and -deleted, then "git" if it has any in there, and
// what is !unrestorable.
func brief(c *journal.Change) string {
	if c == nil {
		return ""
	}
	var words []string
	for _, w := range c.Writes {
		words = append(words, map[journal.Op]string{journal.Create: "+", journal.Modify: "~",
			journal.Delete: "-"}[w.Op]+w.Path)
	}
	if len(c.Git) > 0 {
		words = append(words, "git")
	}
	for _, path := range c.Unrestorable {
		words = append(words, "!"+path)
	}
	return strings.Join(words, " ")
}

func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("all tests run as an ordinary user already")
	}
	if testing.Short() {
		t.Skip("it only repeats other tests")
	}
	dir := testkit.TempDir(t)
	program, err := os.ReadFile(os.Args[0])
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "test"), program, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	testkit.Give(t, dir)
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.timeout=2m",
		"-test.run=^Test(Calls|RandomCommands|Killed|Unwritable)")
	cmd.Env = slices.Concat(testkit.Env(t), []string{"TMPDIR=" + dir})
	testkit.NonRoot(t, cmd)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
