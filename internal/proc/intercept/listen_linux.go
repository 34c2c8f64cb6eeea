package intercept

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/proc/seccomp"
)

// Thread makes the calls in scope, and the others given by number, wait for the
// returned listener, and fail once that is closed. It holds for the calling thread,
// which must be locked, and all that the thread starts. It sets no_new_privs.
//
// Serve the listener from another process: Go cannot collect garbage while one
// of its threads is between fork and exec, so this one could wait for itself.
func Thread(scope Scope, others ...int) (listener *os.File, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl(PR_SET_NO_NEW_PRIVS)", err)
	}
	rules := []seccomp.Rule{{Call: unix.SYS_EXECVE, Action: notify}, {Call: unix.SYS_EXECVEAT, Action: notify}}
	if scope > Execs {
		rules = append(rules, fileRules(scope)...)
	}
	for _, number := range others {
		rules = append(rules, seccomp.Rule{Call: uint32(number), Action: notify})
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	// From Linux 5.19, a signal need not interrupt a call that is being judged.
	fd, err := seccomp.Install(rules, flags|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		fd, err = seccomp.Install(rules, flags)
	}
	switch {
	case errors.Is(err, unix.EBUSY):
		return nil, errors.New("something else is watching already, and the kernel allows only one")
	case err != nil:
		return nil, errors.New("the kernel offers no seccomp notification, which needs Linux 5.7: " + err.Error())
	}
	return os.NewFile(uintptr(fd), "seccomp"), nil
}

// Serve takes over a listener from [Thread], and answers for it in the background
// until no process is left, or until stop. After stop, h is not called.
func Serve(listener *os.File, h Handler) (stop func()) {
	stopped, signal, err := os.Pipe()
	if err != nil {
		_ = listener.Close() // every call fails
		return func() {}
	}
	s, fd := &server{Handler: h, umasks: map[int]uint32{}}, int(listener.Fd())
	// A hint, from Linux 6.6, that each side waits for the other, so both can share a CPU.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer ipc.CloseAll(listener, stopped)
		defer s.view.close()
		answerAll(fd, int(stopped.Fd()), s.decide)
	}()
	return func() {
		_ = signal.Close()
		<-done
	}
}

// answerAll answers a listener's calls until no process is left, or the descriptor stop is closed at its other end.
func answerAll(listener, stop int, decide func(*Call) error) {
	// This blocks a thread, since waking through Go's poller costs more than all the rest.
	for ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(stop)}}; ; {
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[1].Revents != 0 || ready[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			continue
		}
		if c := receive(listener); c != nil {
			c.Answer(decide(c))
		}
	}
}

type server struct {
	Handler
	memory  memory
	view    view
	standIn standIn

	umasks    map[int]uint32 // by thread, since the last exec or umask call
	lastUmask *uint32        // what that set, if it was a umask call
}

// decide returns the answer to a call.
func (s *server) decide(c *Call) error {
	s.memory.reset(c.PID)
	if call, isFile := fileCalls[c.Number]; isFile {
		err := errStale
		for tries := 0; errors.Is(err, errStale) && tries < 8; tries++ {
			err = s.decideFile(c, call)
		}
		return err
	}
	switch {
	case slices.Contains(statCalls, c.Number):
		return s.standIn.answerStat(c)
	case c.Number == unix.SYS_CHROOT:
		s.view.chrooted = true
		return s.view.attach(c.Process) // while its root is still the top
	case c.Number == unix.SYS_UMASK:
		clear(s.umasks)
		s.lastUmask = new(uint32(c.Args[0]) & 0o777)
		return nil
	case c.Number == unix.SYS_EXECVE, c.Number == unix.SYS_EXECVEAT:
		clear(s.umasks) // long before a thread's id is used again
		s.lastUmask = nil
		return s.decideExec(c)
	}
	return c.detach(s.Other)
}

// check returns an error for a call that no handler should see: one that the kernel would
// fail, or whose caller is gone, so that its pid may be another's by now. readErr is a bare
// Errno for the former, and a wrapped one if the caller cannot be inspected.
func (c *Call) check(readErr error) error {
	if errno, bare := readErr.(unix.Errno); bare { //nolint:errorlint // see above
		return errno
	}
	return c.Check()
}

func (s *server) decideExec(c *Call) error {
	e, m, dirFD, args := &Exec{Process: c.Process}, &s.memory, int32(unix.AT_FDCWD), c.Args[:]
	if c.Number == unix.SYS_EXECVEAT {
		dirFD, args = int32(args[0]), args[1:]
	}
	e.locate = func() (string, bool) { return c.findProgram(dirFD, e.Path) }
	e.env = func() ([]string, error) {
		m.reset(e.PID)
		env := m.list(args[2])
		return env, m.err
	}
	path, argv := m.text(args[0]), m.list(args[1])
	if e.Err = m.err; e.Err == nil {
		e.Path, e.Args = path, argv
	}
	if err := c.check(e.Err); err != nil || s.Exec(e) {
		return err
	}
	return unix.EACCES
}

func (p Process) findProgram(dirFD int32, name string) (file string, ok bool) {
	var v view
	defer v.close()
	found := target{dirFD: dirFD, name: name, follow: true}
	err := v.resolve(p, &found)
	// A program can be run through /proc after its file was removed.
	return cmp.Or(found.path, name), found.exists || err != nil || found.unlinked != ""
}
