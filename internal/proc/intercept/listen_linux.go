package intercept

import (
	"cmp"
	"errors"
	"os"
	"unsafe"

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

// notice is struct seccomp_notif, and verdict is struct seccomp_notif_resp.
type (
	notice struct {
		id         uint64
		pid, flags uint32
		call       int32
		arch       uint32
		ip         uint64
		args       [6]uint64
	}
	verdict struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// Serve takes over a listener from [Thread], and answers for it in the background
// until no process is left, or until stop. After stop, h is not called.
func Serve(listener *os.File, h Handler) (stop func()) {
	stopped, signal, err := os.Pipe()
	if err != nil {
		_ = listener.Close() // every call fails
		return func() {}
	}
	s := &server{Handler: h, fd: listener.Fd()}
	// A hint, from Linux 6.6, that each side waits for the other, so both can share a CPU.
	_ = unix.IoctlSetInt(int(s.fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer ipc.CloseAll(listener, stopped)
		defer s.view.close()
		// This blocks a thread, since waking through Go's poller costs more than all the rest.
		for ready := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}, {Fd: int32(stopped.Fd())}}; ; {
			if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
				continue
			} else if err != nil || ready[1].Revents != 0 || ready[0].Revents&unix.POLLHUP != 0 {
				return
			}
			if ready[0].Revents&unix.POLLIN != 0 {
				s.answer()
			}
		}
	}()
	return func() {
		_ = signal.Close()
		<-done
	}
}

type server struct {
	Handler
	fd     uintptr
	memory memory
	view   view
}

// answer answers one call.
func (s *server) answer() {
	var n notice
	if ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
		return // the caller was killed meanwhile
	}
	if err := s.decide(&n); !errors.Is(err, errHandedOver) {
		v := verdictFor(n.id, err)
		_ = ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&v)) // the caller may have been killed
	}
}

var errHandedOver = errors.New("the handler answers this call")

func verdictFor(id uint64, err error) verdict {
	v := verdict{id: id}
	if bad, ok := errors.AsType[badCallError](err); ok {
		err = unix.Errno(bad)
	}
	switch errno, isErrno := errors.AsType[unix.Errno](err); {
	case err == nil:
		v.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case isErrno:
		v.errno = -int32(errno)
	case !errors.Is(err, SkipCall):
		v.errno = -int32(unix.EACCES)
	}
	return v
}

func (s *server) decide(n *notice) error {
	s.memory.reset(int(n.pid))
	switch n.call {
	case unix.SYS_CHROOT:
		s.view.chrooted = true
		return nil
	case unix.SYS_EXECVE, unix.SYS_EXECVEAT:
		e := readExec(n, &s.memory)
		if err := s.check(n, e.Err); err != nil || s.Exec(e) {
			return err
		}
		return unix.EACCES
	}
	if _, isFile := fileCalls[n.call]; !isFile {
		return cmp.Or(s.handOver(n), errHandedOver)
	}
	f := readFile(n, &s.memory, &s.view)
	if f == nil {
		return nil
	}
	if err := s.check(n, f.Err); err != nil {
		return err
	}
	err := s.File(f)
	if errors.Is(err, OpenEmpty) {
		return s.giveEmptyFile(n.id, f.Path)
	}
	return err
}

// check returns an error for a call that no handler should see: one that is
// malformed, or whose caller is gone, so that its pid may be another's by now.
func (s *server) check(n *notice, readErr error) error {
	if _, bad := errors.AsType[badCallError](readErr); bad {
		return readErr
	}
	return ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id))
}

func ioctl(fd, request uintptr, arg unsafe.Pointer) error {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(arg)); errno == 0 {
			return nil
		} else if errno != unix.EINTR {
			return errno
		}
	}
}
