package journal_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// openAs opens a file to append, as a command of r if that is set, and writes a line.
func (f *fixture) openAs(r *journal.Recording, name, line string) *os.File {
	f.Helper()
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
	n := &intercept.File{Op: intercept.Write, Path: filepath.Join(f.config.Root, name), Flags: flags}
	_, err := os.Lstat(n.Path)
	if n.PID, n.Exists = os.Getpid(), err == nil; r != nil {
		f.ok(r.Notice(n))
	}
	file, err := os.OpenFile(n.Path, flags, 0o644)
	f.ok(err)
	_, err = file.WriteString(line + "\n")
	f.ok(err)
	return file
}

// The steps follow each other at once, so only their order tells whose a write is.
func TestUsersWriteIsToldFromTheCalls(t *testing.T) {
	for steps, want := range map[string]string{
		"call":                      "",
		"call call":                 "",
		"user call":                 "user",
		"call user call":            "call user",
		"call user":                 "refused",
		"call rename":               "refused",
		"hold user elsewhere close": "refused",
		"hold user more close":      "refused",
		"hold rename close":         "refused",
		"fail call rename":          "refused",
		"hold other close":          "",
		"hold remote close":         "",
	} {
		t.Run(steps, func(t *testing.T) {
			f := setup(t, ": >a", journal.Config{})
			r := f.begin(journal.Call{Watched: true, Job: true})
			var held *os.File
			for step := range strings.FieldsSeq(steps) {
				switch step {
				case "call":
					f.ok(f.openAs(r, "a", step).Close())
				case "elsewhere":
					f.ok(f.openAs(r, "c", step).Close())
				case "fail": // as when mv crosses file systems
					n := &intercept.File{Op: intercept.Rename, From: "/nowhere", Path: f.config.Root + "/a"}
					n.PID = os.Getpid()
					f.ok(r.Notice(n))
				case "user":
					f.ok(f.openAs(nil, "a", step).Close())
				case "rename":
					f.ok(errors.Join(f.openAs(nil, "b", step).Close(),
						os.Rename(f.config.Root+"/b", f.config.Root+"/a")))
				case "other", "remote":
					g := map[string]*fixture{"other": f, "remote": f.reopen()}[step]
					other := g.begin(journal.Call{Watched: true})
					f.ok(f.openAs(other, "a", step).Close())
					f.end(other)
				case "hold":
					held = f.openAs(r, "a", step)
				case "more":
					_, err := held.WriteString("more\n")
					f.ok(err)
				case "close":
					f.ok(held.Close())
				}
			}
			f.end(r)
			before := f.sh("cat a")
			_, err := f.Undo("", false)
			if want == "refused" {
				f.equal("refused", errors.As(err, new(*journal.ConflictError)) ||
					errors.As(err, new(*journal.UncertainError)), true)
				f.equal("a", f.sh("cat a"), before)
				return
			}
			for f.ok(err); err == nil; {
				_, err = f.Undo("", false)
			}
			f.equal("the last undo", err, journal.ErrNothingToUndo)
			f.equal("a", strings.Fields(f.sh("cat a")), strings.Fields(want))
		})
	}
}

// A watched call does not scan the whole tree first, so each of these is news to the journal.
func TestUsersWorkBetweenWatchedCalls(t *testing.T) {
	for _, tt := range [][2]string{
		{"echo 2 >a; touch -r d a", "echo 3 >a"},
		{"mkdir -p e/f; echo 2 >e/f/g", "rm -r e"},
		{"echo 2 >d/b; echo 2 >d/c", "mv d e"},
		{"ln a l", "echo 3 >l"},
		{big + "l", "rm l"},
		{"mkdir e; echo 2 >e/f", "echo Signature: 8a477f597d28d172789f06886806bc55 >e/CACHEDIR.TAG; rm e/f"},
		{"git branch mine", "git commit -qm two --allow-empty"},
		{"git commit -qm two --allow-empty; git gc -q --prune=now", "git branch b"},
	} {
		f := setup(t, git+"mkdir d; echo 1 | tee a d/b; git init -q --template=; git commit -qm one --allow-empty",
			journal.Config{MaxFileSize: 1000})
		f.watched = true
		f.call("echo 1 >a; touch -r d a")
		f.sh(git + tt[0])
		const state = git + "git for-each-ref; find . -name .git -prune -o -type f -exec cksum {} + | sort"
		before := f.sh(state)
		f.undo(f.call(git + tt[1]).ID)
		f.equal(tt[1], f.sh(state), before)
	}
}

func TestLimitsHoldAfterAWatchedCall(t *testing.T) {
	for _, c := range []journal.Config{{MaxFiles: 5}, {MaxSize: 10_000}} {
		f := setup(t, "", c)
		f.watched = true
		f.call("for i in {0..9}; do seq $i 1000 >$i; done")
		if _, err := f.Begin(t.Context(), journal.Call{Watched: true}); err == nil {
			t.Errorf("%+v: the next call was not refused", c)
		}
	}
}

func TestIndirectWritesAreUndone(t *testing.T) {
	for _, tt := range [][2]string{
		{"echo 1 >a", "ln a ../l; echo 2 >>../l"},
		{big + "a; ln a ../l", "echo 2 >>../l"},
		{big + "a", "touch -ct 200001010000 a; rm a"},
		{"", "exec 3>../a; mv ../a a; echo 1 >&3"},
		{"mkdir d;" + big + "d/a", "mv d e; mv e ../e; rm -r ../e"},
	} {
		f := setup(t, tt[0], journal.Config{MaxFileSize: 1000})
		f.watched = true
		before := f.state()
		f.call(tt[1])
		f.undo("")
		f.equal(tt[1], f.state(), before)
	}
}

func TestUsersFileInADirectoryThatTheCallMadeAndMoved(t *testing.T) {
	f := setup(t, "", journal.Config{})
	r := f.begin(journal.Call{Watched: true, Job: true})
	f.under(r, "mkdir d")
	f.sh("echo mine >d/a")
	f.under(r, "mv d e")
	_, err := f.Undo(f.end(r).ID, false)
	f.equal("refused", errors.As(err, new(*journal.ConflictError)), true)
	_, err = f.Undo("", true)
	f.ok(err)
	f.equal("the user's file", f.sh("cat d/a"), "mine\n")
}

// Only the first write to a mapped page sets the file's time.
func TestWritesThroughAMappingAreKept(t *testing.T) {
	f := setup(t, "printf 0 >a", journal.Config{})
	file, err := os.OpenFile(f.config.Root+"/a", os.O_RDWR, 0)
	f.ok(err)
	page, err := syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	f.ok(errors.Join(err, file.Close()))
	page[0] = '1'
	time.Sleep(100 * time.Millisecond) // a newer time is never trusted
	f.call("touch b")
	page[0] = '2'
	f.ok(syscall.Munmap(page))
	f.watched = true
	f.undo(f.call("rm a").ID)
	f.equal("a", f.sh("cat a"), "2")
}

func TestAnotherServerScansWhileAFileIsAway(t *testing.T) {
	f := setup(t, "echo mine >a", journal.Config{})
	r := f.begin(journal.Call{Watched: true, Job: true})
	f.sh("mv a b")
	f.reopen().call("true")
	f.sh("mv b a")
	f.under(r, "echo 1 >a")
	f.undo(f.end(r).ID)
	f.equal("a", f.sh("cat a"), "mine\n")
}
