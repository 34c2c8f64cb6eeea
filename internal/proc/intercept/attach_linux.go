package intercept

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

const (
	starterRole proc.Role = "sinkguard-watched"
	releaseRole proc.Role = "sinkguard-released"
)

func init() {
	starterRole.Play(startWatched)
	releaseRole.Play(serveReleased)
}

// Start has start run cmd, changed so that decide is asked about its own exec and
// every one beneath it. The process has the environment, directory, arguments and
// descriptors that it would have had. If this process dies, no exec in the tree succeeds.
// Call stop once cmd has ended. What it has left running, such as tmux, then goes on unwatched.
//
// The error for a program that cannot be run is the one that [exec.Cmd.Start]
// gives. If start itself succeeded, the caller must still wait for the process.
func Start(cmd *exec.Cmd, decide Decide, start func() error) (stop func(), err error) {
	if err := Available(); err != nil {
		return nil, err
	}
	program := cmd.Path
	t, err := attach(cmd, decide)
	if err != nil {
		return nil, err
	}
	if err = start(); err == nil {
		ipc.CloseAll(t.given...)
		<-t.started
		err = t.err
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path == proc.Self() {
		failed.Path = program
	}
	if err != nil {
		t.stop()
		return nil, err
	}
	return func() {
		t.release()
		t.stop()
	}, nil
}

// A tree is a watched command and all that it starts.
type tree struct {
	conn  *ipc.Conn[syscall.Errno, bool]
	given []*os.File // our copies of what the starter gets

	started chan struct{} // closed when the starter has become the program, or failed to
	err     error
	unserve func()
	kept    *os.File // a copy of the listener, for release
}

// attach puts the starter in front of cmd's program.
func attach(cmd *exec.Cmd, decide Decide) (*tree, error) {
	conn, peer, err := ipc.Pair[syscall.Errno, bool]()
	if err != nil {
		return nil, err
	}
	t := &tree{conn: conn, started: make(chan struct{}), unserve: func() {}}
	t.given = append(inherited(ipc.FirstExtra+len(cmd.ExtraFiles)), peer)
	cmd.ExtraFiles = slices.Concat(cmd.ExtraFiles, t.given)
	if len(cmd.Args) == 0 {
		cmd.Args = []string{cmd.Path}
	}
	socket := strconv.Itoa(ipc.FirstExtra + len(cmd.ExtraFiles) - 1)
	cmd.Args = slices.Concat([]string{string(starterRole), socket, cmd.Path}, cmd.Args)
	cmd.Path = proc.Self()

	go func() {
		defer close(t.started)
		defer conn.Close()
		_, files, _ := conn.Recv()
		if len(files) != 1 {
			t.err = fmt.Errorf("%w: the starter got no listener", ErrUnavailable)
			return
		}
		if fd, err := unix.FcntlInt(files[0].Fd(), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			t.kept = os.NewFile(uintptr(fd), "seccomp")
		}
		t.unserve = sync.OnceFunc(Serve(files[0], Handler{Exec: decide}))
		// An exec that succeeds closes the starter's end.
		if errno, _, err := conn.Recv(); err == nil {
			t.err = &os.PathError{Op: "fork/exec", Path: proc.Self(), Err: errno}
		}
	}()
	return t, nil
}

func (t *tree) stop() {
	t.conn.Close()
	ipc.CloseAll(t.given...)
	<-t.started
	t.unserve()
	ipc.CloseAll(t.kept)
}

// release hands the listener to a process of its own if any of the tree still runs, since no filter
// can be removed, and an exec that nobody answers fails.
func (t *tree) release() {
	if t.unserve(); t.kept == nil || hungUp(t.kept) {
		return
	}
	cmd := releaseRole.Command()
	cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = "/", []*os.File{t.kept}, &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() == nil {
		go func() { _ = cmd.Wait() }()
	}
}

// serveReleased answers the listener that it was given, until no process is left to ask.
func serveReleased([]string) error {
	answerAll(ipc.FirstExtra, -1, func(*Call) error { return nil })
	return nil
}

func hungUp(listener *os.File) bool {
	ready := []unix.PollFd{{Fd: int32(listener.Fd())}}
	_, _ = unix.Poll(ready, 0) // a signal leaves no event
	return ready[0].Revents&unix.POLLHUP != 0
}

// inherited copies the descriptors from fd on that a child would inherit, up to
// the first that it would not. The starter's socket can take that one's place.
func inherited(fd int) (files []*os.File) {
	for ; ; fd++ {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
			return files
		}
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return files
		}
		files = append(files, os.NewFile(uintptr(copied), "inherited"))
	}
}

// startWatched hands its parent a listener, and becomes the program.
func startWatched(args []string) error {
	fd, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	conn, err := ipc.Open[bool, syscall.Errno](fd)
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	listener, err := Thread(Execs)
	if err != nil {
		return err
	}
	err = conn.Send(0, listener)
	// With a listener of its own, the program could answer for itself.
	if err := cmp.Or(err, listener.Close()); err != nil {
		return err
	}
	errno, _ := errors.AsType[syscall.Errno](syscall.Exec(args[1], args[2:], os.Environ()))
	if conn.Send(errno) == nil {
		os.Exit(1) // the parent says why
	}
	return errno
}

// Available returns nil if execs can be watched here, and else an error that
// wraps [ErrUnavailable] and says why not. It finds out by watching one.
func Available() error { return available() }

var available = sync.OnceValue(func() error {
	var seen Exec
	cmd := &exec.Cmd{Path: os.DevNull, Dir: "/", Env: starterRole.Command().Env}
	t, err := attach(cmd, func(e *Exec) bool {
		seen = *e
		return false
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	out, err := cmd.CombinedOutput()
	t.stop()
	switch {
	case slices.Equal(seen.Args, []string{os.DevNull}):
		return nil
	case seen.Err != nil:
		err = fmt.Errorf("the arguments of a child cannot be read (%w); see the sysctl kernel.yama.ptrace_scope",
			seen.Err)
	case len(out) > 0:
		err = errors.New(strings.TrimSpace(string(out)))
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
})
