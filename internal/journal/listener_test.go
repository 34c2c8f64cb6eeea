//go:build unix

package journal_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// execWatched sends a listener to the parent, and becomes bash.
func execWatched(script string) error {
	runtime.LockOSThread()
	bash, err := exec.LookPath("bash")
	if err != nil {
		return err
	}
	listener, err := intercept.Thread(intercept.Changes)
	if err == nil {
		err = syscall.Sendmsg(3, []byte{0}, syscall.UnixRights(int(listener.Fd())), nil, 0)
	}
	if err != nil {
		return err
	}
	return syscall.Exec(bash, []string{"bash", "-ec", "umask 022; " + script}, os.Environ())
}

// under runs a script, and tells r of its writes as the server does.
func (f *fixture) under(r *journal.Recording, script string) {
	f.Helper()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	f.ok(err)
	ours, theirs := os.NewFile(uintptr(pair[0]), ""), os.NewFile(uintptr(pair[1]), "")
	defer func() { _ = ours.Close() }()
	var out strings.Builder
	cmd := exec.Command(os.Args[0], "watched", script)
	cmd.Dir, cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = f.config.Root, []*os.File{theirs}, &out, &out
	f.ok(cmd.Start())
	f.ok(theirs.Close())
	rights := make([]byte, syscall.CmsgSpace(4))
	_, _, _, _, err = syscall.Recvmsg(pair[0], make([]byte, 1), rights, 0)
	f.ok(err)
	messages, err := syscall.ParseSocketControlMessage(rights)
	f.ok(err)
	fds, err := syscall.ParseUnixRights(&messages[0])
	f.ok(err)
	defer intercept.Serve(os.NewFile(uintptr(fds[0]), "listener"), intercept.Handler{
		Exec: func(*intercept.Exec) bool { return true },
		File: r.Notice,
	})()
	if err := cmd.Wait(); err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out.String())
	}
}
