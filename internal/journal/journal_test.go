//go:build unix

package journal_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

const (
	big  = "head -c 2000 /dev/zero >"
	repo = "mkdir -p .git/{hooks,objects,refs,modules/logs}; touch .git/{HEAD,index,config,modules/logs/config}; "
	tag  = "echo 'Signature: 8a477f597d28d172789f06886806bc55' >"
)

func TestCalls(t *testing.T) { bothWays(t, testCalls) }

func testCalls(t *testing.T, watched bool) {
	// With no listener, nothing saves a large file before it is changed in place.
	either := func(ifWatched, ifNot string) string { return map[bool]string{true: ifWatched, false: ifNot}[watched] }
	for _, tt := range []struct {
		name, tree, script, want string
		after                    string // a check for an undo that cannot give back the same tree
	}{
		{"nothing", "echo 1 >a", "touch a; echo 1 >a; mkdir d; rmdir d", "", ""},
		{"same size and time", "echo 1 >a; touch -t 200001010000 a", "echo 2 >a; touch -t 200001010000 a", "~a", ""},
		{"odd names", `echo 1 >$'a\n%41'`, `rm a*; ln -s $'\xff' l`, "-a\n%41 +l", ""},
		{"types", "mkdir d; touch d/x f; ln -s f l", "rm -r d f l; ln -s .. d; mkdir f; touch f/y l",
			"~d -d/x ~f +f/y ~l", ""},
		{"setuid", "echo 1 >a; chmod 4755 a", "rm a", "-a", ""},
		{"closed folder", "mkdir d; echo 1 >d/a; chmod 0 d/a d", "chmod 700 d d/a; echo 2 >d/a; chmod 0 d/a d", "~d/a",
			""},
		{"closed root", "echo 1 >a", "rm a; chmod 500 .", "~. -a", ""},
		{"hard links", "echo 1 >a; ln a b", "echo 2 >a", "~a ~b", "test a -ef b; grep 1 b"},
		{"written through a link that goes", "echo 1 >a", "ln a b; mv b c; echo 2 >c; rm c", "~a", ""},
		{"moved into view while open", "mkdir __pycache__", "exec 3>__pycache__/t; mv __pycache__/t a; echo 1 >&3",
			"+a", "test ! -e a"},
		{"fifo", "mkfifo p", "mkfifo q", "+q", ""},
		{"fifo removed", "mkfifo p", "rm p", "-p !p", "test ! -e p"},
		{"litter", "", "mkdir -p __pycache__ d/__pycache__/x; touch d/a", "+d +d/a", "test ! -e d"},
		{"project with dependencies", "", "mkdir -p d/node_modules/x; touch d/node_modules/x/y", "+d", ""},
		{"dependencies touched", "mkdir node_modules __pycache__; touch -t 200001010000 *",
			"touch {node_modules,__pycache__}/x a", "+a !node_modules", "test ! -e a"},
		{"a tool's scratch", "mkdir node_modules; touch -t 200001010000 *", "mkdir node_modules/.vite; touch a",
			either("+a", "+a !node_modules"), "test ! -e a"},
		{"dependencies removed", "mkdir -p d/node_modules/x; touch d/a", "rm -r d",
			"-d -d/a -d/node_modules !d/node_modules", "test -e d/a"},
		{"tagged cache", "mkdir t; touch t/x; " + tag + "t/CACHEDIR.TAG", "rm -r t", "-t !t", "test ! -e t"},
		{"a tag hides nothing", "mkdir t; touch t/x", tag + "t/CACHEDIR.TAG; rm t/x", "+t/CACHEDIR.TAG -t/x", ""},
		{"excluded and included", "mkdir venv; touch venv/a a.log", "echo 1 | tee venv/a a.log", "~venv/a !a.log",
			"test ! -s venv/a"},
		{"grown large", "echo 1 >a", big + "a", "~a", ""},
		{"large, created", "", big + "a", "+a", ""},
		{"large, chmod", big + "a", "chmod 600 a", "~a", ""},
		{"large, moved", big + "a; echo 1 >b", "mv a b", "-a ~b", ""},
		{"large, packed", big + "a", "cat a a >b; rm a", "-a +b", ""},
		{"large, removed", big + "a", "rm a", "-a", ""},
		{"large, overwritten", big + "a", "echo 1 | dd of=a conv=notrunc", either("~a", "~a !a"), either("", "true")},
		{"large, cut", big + "a", "truncate -s 1 a", either("~a", "~a !a"), either("", "true")},
		{"large, replaced", big + "a; seq 999 >b", "mv b a", "~a -b", ""},
		{"large, moved and removed", "mkdir d;" + big + "d/a", "mv d e; mv e/a b; rm b", "-d -d/a +e", ""},
		{"large, moved out", big + "a", "mv a ../a", "-a", ""},
		{"large, linked and changed", big + "a", "ln a b; rm a; echo >>b", either("-a +b", "-a +b !a"),
			either("", "test -s b")},
		{"large, only opened", big + "a", ": >>a; ! rmdir a", "", ""},
		{"project moved", "mkdir -p p/node_modules/x; cd p; " + repo, "mv p q",
			"-p -p/.git -p/node_modules +q +q/.git git", ""},
		{"dependencies renamed", "mkdir -p node_modules/x", "mv node_modules old", "-node_modules +old +old/x", ""},
		{"git at work", repo + "touch a", "echo 1 | tee a .git/{index,HEAD}", "~a git", ""},
		{"git controls", repo, "echo 1 | tee .git/{hooks/x,modules/logs/config}",
			"+.git/hooks/x ~.git/modules/logs/config", ""},
		{"new repository", "", "mkdir d; cd d; touch a; " + repo, "+d +d/.git +d/a git", ""},
		{"repository removed", "mkdir d; cd d; " + repo, "rm -r d/.git", "-d/.git git", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := setup(t, tt.tree, journal.Config{MaxFileSize: 1000, Exclude: []string{"*.log"},
				Include: []string{"/venv"}})
			f.watched = watched
			before := f.state()
			c := f.call(tt.script)
			if f.equal("change", brief(c), tt.want); c == nil {
				return
			}
			after := f.state()
			undo, err := f.reopen().Undo("", false)
			if !errors.Is(err, journal.ErrUnrestorable) || len(c.Unrestorable) == 0 {
				f.ok(err)
			}
			if tt.after != "" {
				f.sh(tt.after)
				return
			}
			f.equal("tree", f.state(), before)
			if tt.name != "fifo" && tt.name != "dependencies renamed" { // those leave nothing to restore
				f.undo(undo.ID)
				f.equal("tree after undoing the undo", f.state(), after)
			}
		})
	}
}

func TestPathsLongerThanTheKernelTakes(t *testing.T) {
	const descend = "n=$(printf %0200d 0); for i in {1..30}; do mkdir -p $n; cd $n; done; "
	f := setup(t, descend+"echo 1 >a", journal.Config{})
	f.equal("writes", len(f.call("rm -r 0*").Writes), 31)
	f.undo("")
	f.sh(descend + "grep 1 a")
}

func TestUndoWalksBackAndCanBeUndone(t *testing.T) {
	f := setup(t, "echo 0 >a", journal.Config{})
	first := f.call("echo 1 >a")
	f.sh("echo mine >b")
	second := f.call("echo 2 >a")
	f.equal("second", brief(second), "~a")
	f.equal("undone", f.undo("").Undoes, second.ID)
	undo := f.undo("")
	f.equal("files", f.sh("cat a b"), "0\nmine\n")
	for id, want := range map[string]error{"": journal.ErrNothingToUndo, first.ID: journal.ErrNothingToUndo,
		"../x": journal.ErrNotFound} {
		if _, err := f.Undo(id, false); !errors.Is(err, want) {
			t.Errorf("Undo(%q) = %v, want %v", id, err, want)
		}
	}
	f.undo(undo.ID)
	f.equal("redone", f.sh("cat a"), "1\n")
	f.equal("undone again", f.undo("").Undoes, first.ID)
}

func TestConflicts(t *testing.T) {
	f := setup(t, "mkdir d ../outside; echo 0 | tee a b d/c", journal.Config{})
	f.call("echo 1 | tee a b; rm d/c; mkdir new")
	f.sh("echo mine | tee b new/mine; rmdir d; ln -s ../outside d")
	before := f.state()
	_, err := f.Undo("", false)
	conflict, ok := errors.AsType[*journal.ConflictError](err)
	if !ok {
		t.Fatal(err)
	}
	f.equal("conflicts", conflict.Paths, "[b d]")
	f.equal("tree", f.state(), before)
	undo, err := f.Undo("", true)
	f.ok(err)
	f.equal("forced", f.sh("cat a b d/c new/mine; ls ../outside"), "0\n0\n0\nmine\n")
	f.undo(undo.ID)
	f.equal("tree", f.state(), before)
}

func TestUndoSparesAHardLinkedFileOutside(t *testing.T) {
	f := setup(t, "echo 0 >a; echo theirs >../b", journal.Config{})
	f.call("ln -f ../b a")
	f.undo("")
	f.equal("files", f.sh("cat a ../b"), "0\ntheirs\n")
}

func TestOverlap(t *testing.T) {
	f := setup(t, "", journal.Config{})
	other := f.reopen()
	job := f.begin(journal.Call{Job: true})
	f.sh("touch by-job")
	slow := other.begin(journal.Call{})
	f.sh("touch by-slow")
	named := f.begin(journal.Call{Paths: []string{"d/named"}})
	quick := f.begin(journal.Call{})
	f.sh("mkdir d; touch d/named either")
	f.equal("quick", brief(f.end(quick)), "+either")
	f.equal("named", brief(f.end(named)), "+d +d/named")
	c := f.end(slow)
	f.equal("slow", brief(c), "+by-slow +either")
	f.equal("overlaps", c.Overlaps, []string{job.ID(), named.ID(), quick.ID()})
	f.equal("job", brief(f.end(job)), "+by-job")
	for range 3 {
		f.undo("")
	}
	for _, id := range []string{"", job.ID()} {
		if _, err := f.Undo(id, id == ""); !errors.As(err, new(*journal.UncertainError)) {
			t.Errorf("a job with no listener: %v", err)
		}
	}
	_, err := f.Undo(job.ID(), true)
	f.ok(err)
	f.equal("left", f.sh("ls"), "")
}

func TestManyAtOnce(t *testing.T) {
	f := setup(t, "echo 0 | tee {0..3}", journal.Config{})
	before := f.state()
	var all sync.WaitGroup
	for n := range 4 {
		j := f.reopen()
		all.Go(func() {
			for i := range 10 {
				r, err := j.Begin(t.Context(), journal.Call{})
				if err == nil {
					err = os.WriteFile(fmt.Sprintf("%s/%d-%d", f.config.Root, n, i), nil, 0o644)
					_, endErr := r.End()
					err = errors.Join(err, endErr)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	for range 40 {
		f.undo("")
	}
	f.equal("tree", f.state(), before)
}

func TestNamedPaths(t *testing.T) {
	f := setup(t, "mkdir d venv; touch d/a d/b venv/c; ln -s d l", journal.Config{})
	for _, tt := range [][2]string{{"d/a", "~d/a"}, {"l/b", "~d/b"}, {"venv/c", "!venv/c"}, {"d/new", "+d/new"}} {
		r := f.begin(journal.Call{Paths: []string{tt[0]}})
		f.ok(r.Notice(&intercept.File{Op: intercept.Write, Path: f.config.Root + "/" + tt[0]}))
		f.sh("echo 1 >" + tt[0])
		f.equal(tt[0], brief(f.end(r)), tt[1])
	}
}

func TestDiff(t *testing.T) {
	f := setup(t, `printf '1\n2\n' >a; printf '\0' >b; chmod 644 a`, journal.Config{})
	c := f.call(`printf '1\n3\n' >a; chmod 755 a; echo >>b; ln -s a $'\e'`)
	var diff strings.Builder
	files, err := f.Diff(c.ID)
	f.ok(err)
	for _, file := range files {
		diff.WriteString(file.Unified(false))
	}
	f.equal("diff", diff.String(), `diff --git "a/\x1b" "b/\x1b"
new file mode 120000
--- /dev/null
+++ "b/\x1b"
@@ -0,0 +1 @@
+a
\ No newline at end of file
diff --git a/a b/a
old mode 100644
new mode 100755
--- a/a
+++ b/a
@@ -1,2 +1,2 @@
 1
-2
+3
diff --git a/b b/b
Binary files a/b and b/b differ
`)
}
