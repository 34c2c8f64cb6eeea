package intercept

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// giveEmptyFile answers an open of path with an empty file, or returns the error for the caller.
func (s *server) giveEmptyFile(id uint64, path string) error {
	empty, err := s.openEmpty(path)
	if err != nil {
		return unix.ENOENT
	}
	defer func() { _ = unix.Close(empty) }()
	fd, err := addDescriptor(s.fd, id, empty, true)
	if err != nil {
		return unix.ENOENT
	}
	_ = ioctl(s.fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&verdict{id: id, value: int64(fd)}))
	return errHandedOver
}

// openEmpty prefers the empty, read-only file that the caller's sandbox has put at path,
// since cp checks that it has opened the file that it listed.
func (s *server) openEmpty(path string) (int, error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	var stat unix.Stat_t
	isEmpty := func(err error) bool {
		return err == nil && stat.Size == 0 && stat.Mode&(unix.S_IFMT|0o222) == unix.S_IFREG
	}
	if root := int(s.view.root.Fd()); isEmpty(unix.Fstatat(root, "."+path, &stat, unix.AT_SYMLINK_NOFOLLOW)) {
		if fd, err := unix.Openat(root, "."+path, flags, 0); err == nil {
			if isEmpty(unix.Fstat(fd, &stat)) {
				return fd, nil
			}
			_ = unix.Close(fd)
		}
	}
	return unix.MemfdCreate("empty", unix.MFD_CLOEXEC)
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
