package intercept

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call is a system call that the handler decodes and answers itself. Its caller
// waits until Answer or Give is called, which must happen once, on any goroutine.
type Call struct {
	Process
	Number int
	Args   [6]uint64

	id       uint64
	listener uintptr // a copy, so that the call can outlast Serve
}

// handOver passes a call to the Other handler.
func (s *server) handOver(n *notice) error {
	listener, err := unix.FcntlInt(s.fd, unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		s.Other(&Call{Process{int(n.pid)}, int(n.call), n.args, n.id, uintptr(listener)})
	}
	return err
}

// Read copies the caller's memory at address into p, which must not be empty.
func (c *Call) Read(address uint64, p []byte) error {
	local := []unix.Iovec{{Base: &p[0], Len: uint64(len(p))}}
	n, err := unix.ProcessVMReadv(c.PID, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(p)}}, 0)
	if err == nil && n < len(p) {
		return unix.EFAULT
	}
	return err
}

// Open opens what name means to the caller, with O_PATH. The file's name is its resolved path.
func (c *Call) Open(name string) (*os.File, error) {
	var v view
	defer v.close()
	found, err := v.resolve(c.Process, lookup{dirFD: unix.AT_FDCWD, name: name, follow: true})
	if err != nil {
		return nil, err
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(int(v.root.Fd()), found.path, &how)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), found.path), nil
}

// Check returns nil if the caller still waits. What was read by its PID before then is its own.
func (c *Call) Check() error {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
}

// Answer ends the call. err means what it does from [Handler.File].
func (c *Call) Answer(err error) { c.end(verdictFor(c.id, err)) }

// Give ends the call with a copy of fd as its result, and returns the number that the caller got.
func (c *Call) Give(fd int, closeOnExec bool) (int, error) {
	given, err := addDescriptor(c.listener, c.id, fd, closeOnExec)
	if err != nil {
		c.Answer(err)
		return 0, err
	}
	c.end(verdict{id: c.id, value: int64(given)})
	return given, nil
}

func (c *Call) end(v verdict) {
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&v)) // the caller may have been killed
	_ = unix.Close(int(c.listener))
}
