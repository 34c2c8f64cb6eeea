package journal_test

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/sinkguard/sinkguard/shellexec/journal"
)

func TestFullDisk(t *testing.T) {
	const inside = "JOURNAL_TEST_DISK"
	disk := os.Getenv(inside)
	if disk == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^TestFullDisk$", "-test.timeout=1m")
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
		return
	}
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", disk)
	t.Setenv("GOTMPDIR", disk)
	const fill = "head -c 3000000 /dev/urandom >"
	f := setup(t, "echo old >a; head -c 1200000 /dev/urandom >b", journal.Config{})
	f.refusal("is full") // no room for the first copy

	f.sh("rm b")
	before := f.state()
	f.equal("a call that fills the disk", brief(f.call("echo new >a; ! "+fill+"b")), "~a +b")
	f.sh("! " + fill + "../more")
	f.equal("typed", errors.As(f.refusal("is full"), new(*journal.StoreError)), true)
	f.sh("rm ../more")
	f.reopen().undo("")
	f.equal("tree", f.state(), before)
	f.equal("afterwards", brief(f.call("touch c")), "+c")
}
