package tree

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// hasWriter asks the kernel for a read lease on an open file, which it refuses while any
// process has the file open for writing. Only the owner of a local file may ask.
func (d dir) hasWriter() (open, known bool) {
	_, err := unix.FcntlInt(uintptr(d), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(d), unix.F_SETLEASE, unix.F_UNLCK) // a forked child may share the descriptor
	}
	open = errors.Is(err, unix.EAGAIN)
	return open, open || err == nil
}

// chmodByHandle serves kernels before 6.6, whose chmod always follows links.
func (d dir) chmodByHandle(name string, mode uint32, cause error) error {
	fd, err := d.open(name, unix.O_PATH)
	if err != nil {
		return err
	}
	defer dir(fd).close()
	if e, err := dir(fd).stat(); err != nil || e.Kind == Link {
		return cause
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}
