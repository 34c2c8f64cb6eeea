package intercept

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// addEmptyFile gives the caller of a notice a descriptor of an empty file. It returns
// the number and [SkipCall], or else the error for the caller.
func (s *server) addEmptyFile(id uint64) (int64, error) {
	empty, err := unix.MemfdCreate("empty", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, unix.ENOENT
	}
	defer func() { _ = unix.Close(empty) }()
	fd, err := addDescriptor(s.fd, id, empty, true)
	if err != nil {
		return 0, unix.ENOENT
	}
	return int64(fd), SkipCall
}

// addDescriptor gives the caller of a notice a copy of fd, and returns its number there.
func addDescriptor(listener uintptr, id uint64, fd int, closeOnExec bool) (int, error) {
	request := struct { // struct seccomp_notif_addfd
		id                              uint64
		flags, source, target, newFlags uint32
	}{id: id, source: uint32(fd)}
	if closeOnExec {
		request.newFlags = unix.O_CLOEXEC
	}
	for {
		given, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD,
			uintptr(unsafe.Pointer(&request)))
		if errno == 0 {
			return int(given), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}
