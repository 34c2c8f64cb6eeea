//go:build unix

package journal_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
)

func (f *fixture) refusal(says string) {
	f.Helper()
	_, err := f.Begin(f.Context(), journal.Call{})
	if err == nil || !strings.Contains(err.Error(), says) {
		f.Fatalf("Begin = %v, want an error with %q", err, says)
	}
}

func (f *fixture) storeSize() (size int64) {
	f.ok(filepath.Walk(f.config.StateDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			f.Errorf("%s is not private", path)
		}
		if err == nil && !info.IsDir() && info.Name() != "reserve" {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestLimits(t *testing.T) {
	for setting, c := range map[string]journal.Config{"max_files": {MaxFiles: 5}, "max_size": {MaxSize: 100}} {
		f := setup(t, "seq 10 | tee {0..9}", c)
		f.refusal("shell.journal." + setting)
	}
}

func TestACallMayOutgrowTheLimits(t *testing.T) {
	f := setup(t, "", journal.Config{MaxFiles: 5, MaxSize: 10_000})
	f.call("for i in {0..9}; do seq $i 1000 >$i; done")
	f.refusal("too large")
	// What does not fit in the store stays, since the undo would destroy it.
	undo := f.undo("")
	f.equal("left", strings.Fields(f.sh("ls")), undo.Unrestorable)
	f.equal("removed", len(undo.Writes) > 0 && len(undo.Unrestorable) > 0, true)
}

func TestReadingCreatesNothing(t *testing.T) {
	f := setup(t, "", journal.Config{})
	_, err := f.Changes()
	f.ok(err)
	f.sh("test ! -e ../state")
}

func TestNewerVersion(t *testing.T) {
	f := setup(t, "", journal.Config{})
	f.call("touch a")
	f.ok(os.WriteFile(f.store()+"/version", []byte("3\n"), 0o600))
	f.refusal("upgrade sinkguard")
}

func TestUnwritableStore(t *testing.T) {
	f := setup(t, "touch ../state", journal.Config{})
	f.refusal("cannot use the journal")
}

func TestDamagedCopyIsNotRestored(t *testing.T) {
	f := setup(t, "echo old >a", journal.Config{})
	f.call("echo new >a")
	f.ok(os.WriteFile(f.store()+"/objects/00000000.pack", []byte("bad\n"), 0o600))
	if _, err := f.Undo("", false); err == nil || f.sh("cat a") != "new\n" {
		t.Fatalf("Undo = %v", err)
	}
}

func TestSizeIsBounded(t *testing.T) {
	const limit = 100_000
	f := setup(t, "seq 2000 | tee same{0..2} >a", journal.Config{MaxSize: limit})
	before, other := f.state(), f.reopen()
	held := other.begin(journal.Call{Paths: []string{"same0"}})
	f.sh("rm same*")
	for i := range 30 {
		f.call(fmt.Sprintf("seq %d 2000 >a", i+2))
		if size := f.storeSize(); size > limit {
			t.Fatalf("the store holds %d bytes", size)
		}
	}
	f.undo("")
	f.undo("")
	f.equal("a", f.sh("head -1 a"), "29\n")
	other.undo(other.end(held).ID) // collection spared the running call's before-image
	f.sh("cp same0 same1; cp same0 same2; cp same0 a")
	f.equal("tree", f.state(), before)
}

func TestOldChangesGo(t *testing.T) {
	f := setup(t, "echo secret >a", journal.Config{})
	f.call("rm a")
	f.sh("grep -rq secret ../state")
	f.config.MaxAge = time.Nanosecond
	f.reopen().call("true")
	changes, err := f.Changes()
	f.ok(err)
	f.equal("changes", len(changes), 0)
	f.sh("! grep -r secret ../state")
}

// The sample was written by version 1 and must never be regenerated.
func TestStoredSample(t *testing.T) {
	f := setup(t, "chmod 755 .; echo new >a; echo made >made", journal.Config{})
	f.ok(os.CopyFS(f.store(), os.DirFS("testdata/v1")))
	changes, err := f.Changes()
	f.ok(err)
	f.equal("change", brief(&changes[0]), "~a -d -d/100% -link +made")
	_, err = f.Undo("", os.Geteuid() != 0 || os.Getegid() != 0) // the sample's files were root's
	f.ok(err)
	f.equal("tree", f.sh("cat link d/*; ls; test -x d/100%"), "old\ngone\na\nd\nlink\n")
}

// The sample was written by version 1 and must never be regenerated. It has a write that
// was put back, a new repository, and two calls that overlap and list each other's writes.
func TestStoredSampleOfOverlaps(t *testing.T) {
	f := setup(t, "chmod 755 .; echo 3 >log; echo good >config; mkdir d; cd d; touch a; "+repo, journal.Config{})
	f.ok(os.CopyFS(f.store(), os.DirFS("testdata/v1-overlaps")))
	force := os.Geteuid() != 0 || os.Getegid() != 0
	changes, err := f.Changes()
	f.ok(err)
	f.equal("put back", changes[0].Reverted, "[{config modify false}]")
	for _, want := range []string{"1\n", "0\n", "0\n"} {
		_, err = f.Undo("", force)
		f.ok(err)
		f.equal("log", f.sh("cat log"), want)
	}
	f.sh("test ! -e d/a; test -e d/.git/config")
	_, err = f.Reapply(changes[0].ID, force)
	f.ok(err)
	f.equal("config", f.sh("cat config"), "bad\n")
}

func TestVersion1WasKilledWhileACallRemovedTheRepository(t *testing.T) {
	f := setup(t, "git init -q; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one",
		journal.Config{})
	f.ok(os.CopyFS(f.store(), os.DirFS("testdata/v1")))
	f.sh("mv .git " + f.store() + "/repository; cd " + f.store() + `; mkdir pending; touch pending/0badc0de.lock
		echo '{"id":"0badc0de","time":"2026-01-01T00:00:00Z","command":"./clean"}' > pending/0badc0de.json`)
	changes, err := f.Recover()
	f.ok(err)
	f.equal("restored", changes[0].RestoredGitDir, ".git")
	f.equal("log", f.sh("git fsck --no-progress; git log --format=%s"), "one\n")
}

// The sample was written by version 2 and must never be regenerated.
func TestStoredSampleOfVersion2(t *testing.T) {
	f := setup(t, "chmod 755 .; "+repo+"echo new | tee a .git/HEAD", journal.Config{MaxFileSize: 10})
	f.ok(os.CopyFS(f.store(), os.DirFS("testdata/v2")))
	f.sh("TZ=UTC touch -t 200001010000 " + f.store() + "/files/*/*") // a checkout keeps no times
	changes, err := f.Changes()
	f.ok(err)
	f.equal("change", brief(&changes[0]), "~a -large git")
	_, err = f.Undo("", os.Geteuid() != 0 || os.Getegid() != 0)
	f.ok(err)
	f.equal("tree", f.sh("cat a; wc -l <large"), "old\n9\n")
	if os.Geteuid() == 0 {
		f.equal("HEAD", f.sh("cat .git/HEAD"), "")
	}
}
