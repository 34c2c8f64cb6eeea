package intercept

import (
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/seccomp"
)

// Self makes every exec by this process and its descendants wait for the
// returned listener, and fail once that is closed. It sets no_new_privs.
//
// Serve the listener from another process: Go cannot collect garbage while one
// of its threads is between fork and exec, so this one could wait for itself.
func Self() (listener *os.File, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl(PR_SET_NO_NEW_PRIVS)", err)
	}
	rules := []seccomp.Rule{
		{Call: unix.SYS_EXECVE, Action: unix.SECCOMP_RET_USER_NOTIF},
		{Call: unix.SYS_EXECVEAT, Action: unix.SECCOMP_RET_USER_NOTIF},
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	// From Linux 5.19, a signal need not interrupt an exec that is being judged.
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

// Serve takes over a listener from [Self], and answers for it in the background
// until no process is left, or until stop. After stop, decide is not called.
func Serve(listener *os.File, decide Decide) (stop func()) {
	// Reopened as non-blocking, it can be waited for and closed like a socket.
	fd, err := unix.FcntlInt(listener.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	_ = listener.Close()
	if err != nil {
		return func() {} // every exec fails
	}
	_ = unix.SetNonblock(fd, true)
	// A hint, from Linux 6.6, that each side waits for the other.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	file := os.NewFile(uintptr(fd), "seccomp")
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = file.Close() }()
		if conn, err := file.SyscallConn(); err == nil {
			_ = conn.Read(func(fd uintptr) bool { return answerWaiting(fd, decide) }) // it fails only on stop
		}
	}()
	return func() {
		_ = file.Close()
		<-done
	}
}

// answerWaiting answers every exec that waits, and reports whether no more can come.
func answerWaiting(fd uintptr, decide Decide) (ended bool) {
	for {
		// Receiving blocks whatever the descriptor's mode, so ask first.
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, 0); errors.Is(err, unix.EINTR) {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return ready[0].Revents&unix.POLLHUP != 0
		}
		var n notice
		if ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
			continue // the caller was killed meanwhile
		}
		e := read(&n)
		// If the caller is gone, its pid may by now be another's.
		if ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)) != nil {
			continue
		}
		v := verdict{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if errno, bad := errors.AsType[badCallError](e.Err); bad {
			v.errno, v.flags = -int32(errno), 0
		} else if !decide(e) {
			v.errno, v.flags = -int32(unix.EACCES), 0
		}
		_ = ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&v)) // the caller may have been killed
	}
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
