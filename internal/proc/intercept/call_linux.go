package intercept

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is a system call whose caller waits. A handler that gets one must call Answer or
// Give once, on any goroutine.
type Call struct {
	Process
	Number int
	Args   [6]uint64

	id       uint64
	listener int
	detached bool // listener is a copy, so that the call can outlast Serve
}

// receive returns the next call, or nil if its caller was killed meanwhile.
func receive(listener int) *Call {
	var n struct { // struct seccomp_notif
		id         uint64
		pid, flags uint32
		number     int32
		arch       uint32
		ip         uint64
		args       [6]uint64
	}
	if _, err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); err != nil {
		return nil
	}
	return &Call{Process: Process{int(n.pid)}, Number: int(n.number), Args: n.args, id: n.id, listener: listener}
}

// errAnswered stands for the answer to a call that has had one, or that something else will answer.
var errAnswered = errors.New("the call is answered")

// detach passes the call to answer, which may keep it.
func (c Call) detach(answer func(*Call)) (err error) {
	if c.listener, err = unix.FcntlInt(uintptr(c.listener), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return err
	}
	c.detached = true
	answer(&c)
	return errAnswered
}

// Read copies the caller's memory at address into p, which must not be empty.
func (c *Call) Read(address uint64, p []byte) error { return readMemory(c.PID, address, p) }

// Open opens what name means to the caller, with O_PATH. The file's name is its resolved path.
func (c *Call) Open(name string) (*os.File, error) {
	var v view
	defer v.close()
	found := target{dirFD: unix.AT_FDCWD, name: name, follow: true}
	if err := v.resolve(c.Process, &found); err != nil {
		return nil, err
	}
	fd, err := v.open(found.path, unix.O_PATH, 0)
	return os.NewFile(uintptr(fd), found.path), err
}

// Check returns nil if the caller still waits. What was read by its PID before then is its own.
func (c *Call) Check() error {
	_, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return err
}

// Answer ends the call. err means what it does from [Handler.File].
func (c *Call) Answer(err error) {
	switch errno, isErrno := errors.AsType[unix.Errno](err); {
	case err == nil, errors.Is(err, Continue):
		c.end(0, 0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE)
	case isErrno:
		c.end(0, errno, 0)
	case errors.Is(err, SkipCall):
		c.end(0, 0, 0)
	case !errors.Is(err, errAnswered):
		c.end(0, unix.EACCES, 0)
	}
}

// Give ends the call with a copy of fd as its result, and returns the number that the caller got.
func (c *Call) Give(fd int, closeOnExec bool) (int, error) {
	return c.give(fd, closeOnExec, func(int) {})
}

// handOver is Give for an open with flags. It closes fd before the caller goes on, who could
// otherwise close the file and still find it locked or busy.
func (c *Call) handOver(fd, flags int) error {
	_, _ = c.give(fd, flags&unix.O_CLOEXEC != 0, closeFD)
	return errAnswered
}

func (c *Call) give(fd int, closeOnExec bool, beforeEnd func(fd int)) (int, error) {
	request := struct { // struct seccomp_notif_addfd
		id                              uint64
		flags, source, target, newFlags uint32
	}{id: c.id, source: uint32(fd)}
	if closeOnExec {
		request.newFlags = unix.O_CLOEXEC
	}
	release := holdOnThisCPU(c.PID)
	given, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	release()
	if beforeEnd(fd); err != nil {
		c.Answer(err)
		return 0, err
	}
	c.end(given, 0, 0)
	return given, nil
}

// holdOnThisCPU keeps a waiting thread on this processor until release. The kernel wakes the
// thread to take a descriptor, and would pick an idle processor, which takes five times as long.
func holdOnThisCPU(thread int) (release func()) {
	var cpu uint32
	var before, here unix.CPUSet
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	here.Set(int(cpu))
	if unix.SchedGetaffinity(thread, &before) != nil || unix.SchedSetaffinity(thread, &here) != nil {
		return func() {}
	}
	return func() { _ = unix.SchedSetaffinity(thread, &before) }
}

func (c *Call) end(value int, errno unix.Errno, flags uint32) {
	response := struct { // struct seccomp_notif_resp
		id    uint64
		value int64
		errno int32
		flags uint32
	}{c.id, int64(value), -int32(errno), flags}
	_, _ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may be gone
	if c.detached {
		closeFD(c.listener)
	}
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) (int, error) {
	for {
		if result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno == 0 {
			return int(result), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

func closeFD(fd int) { _ = unix.Close(fd) }
