package journal_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/journal"
)

// smallDisk runs the test again in a mount namespace, where its temporary directories
// are on a disk of 2 MiB. There it returns a directory on the usual disk, and here "".
func smallDisk(t *testing.T) (usual string) {
	const inside = "JOURNAL_TEST_DISK"
	disk := os.Getenv(inside)
	if disk == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
		cmd.Env = append(os.Environ(), inside+"="+t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil && os.Getenv("CI") == "" {
			t.Skip("no user namespaces:", err)
		} else if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return ""
	}
	small := disk + "/small"
	if err := errors.Join(os.Mkdir(small, 0o700), syscall.Mount("tmpfs", small, "tmpfs", 0, "size=2m")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", small)
	t.Setenv("GOTMPDIR", small)
	return disk
}

func TestStoreOnAnotherDisk(t *testing.T) {
	usual := smallDisk(t)
	if usual == "" {
		return
	}
	const object = ".git/objects/ab/0123456789012345678901234567890123456"
	f := setup(t, repo+"mkdir .git/objects/ab; echo 1 >"+object+"00; seq 999 >large",
		journal.Config{MaxSize: 800_000, MaxFileSize: 1000})
	f.config.StateDir = usual + "/state"
	f = f.reopen()
	f.call("rm -r .git")
	f.equal("copy", f.sh("cat "+object+"00"), "1\n")
	f.sh("for i in {10..40}; do echo >" + object + "$i; done") // each takes a block
	r := f.begin(journal.Call{})
	f.equal("too large to copy", r.GitBackupErr != nil, true)
	f.end(r)

	// With a listener, each is copied just before it goes.
	f.watched = true
	before := f.state()
	f.equal("change", brief(f.call("rm -r .git large; seq 888 >new")), "-large +new")
	after, undo := f.state(), f.undo("")
	f.equal("tree", f.state(), before)
	f.undo(undo.ID)
	f.equal("tree", f.state(), after)
}

func TestFullDisk(t *testing.T) {
	if smallDisk(t) == "" {
		return
	}
	const fill = "head -c 3000000 /dev/urandom >"
	f := setup(t, "echo old >a; head -c 1200000 /dev/urandom >b", journal.Config{})
	f.refusal("is full") // no room for the first copy

	f.sh("rm b")
	before := f.state()
	f.equal("a call that fills the disk", brief(f.call("echo new >a; ! "+fill+"b")), "~a +b")
	f.sh("! " + fill + "../more")
	f.refusal("is full")
	f.sh("rm ../more")
	f.reopen().undo("")
	f.equal("tree", f.state(), before)
	f.refusal("large files") // the undo has kept what it removed
	f.ok(os.RemoveAll(f.store() + "/files"))
	f.equal("afterwards", brief(f.call("touch c")), "+c")
}

func TestLinksSwappedInAreNotFollowed(t *testing.T) {
	f := setup(t, "mkdir d ../outside; echo 0 >d/a; echo marker >../outside/a; ln -s ../outside l", journal.Config{})
	d, err := os.OpenRoot(f.config.Root + "/d")
	f.ok(err)
	defer func() { _ = d.Close() }()
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for ctx.Err() == nil {
			_ = unix.Renameat2(unix.AT_FDCWD, f.config.Root+"/d", unix.AT_FDCWD, f.config.Root+"/l",
				unix.RENAME_EXCHANGE)
		}
	})
	defer swapper.Wait()
	defer stop()
	for i := range 50 {
		r := f.begin(journal.Call{})
		_ = d.WriteFile("a", []byte{byte(i)}, 0o644) // an undo may have removed the directory
		f.end(r)
		_, _ = f.Undo("", true) // it may fail, as the tree moves under it
	}
	f.equal("outside", f.sh("cat ../outside/*; ! grep -r marker ../state"), "marker\n")
}

func TestWriteIsRefusedIfTheUsersEditCannotBeKept(t *testing.T) {
	if smallDisk(t) == "" {
		return
	}
	f := setup(t, "echo old >a", journal.Config{})
	r := f.begin(journal.Call{Watched: true})
	f.sh("head -c 1200000 /dev/urandom | tee a >/dev/null")
	before := f.state()
	f.under(r, "! rm a")
	f.equal("change", brief(f.end(r)), "")
	f.equal("tree", f.state(), before)
}
