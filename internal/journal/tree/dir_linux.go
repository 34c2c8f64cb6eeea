package tree

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// openForWriting asks the kernel for a read lease, which it refuses while any
// process has the file open for writing. Only the owner of a local file may ask.
func (d dir) openForWriting(name string) (open, known bool) {
	fd, err := d.open(name, unix.O_RDONLY)
	if err != nil {
		return false, false
	}
	defer dir(fd).close()
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // a forked child may share the descriptor
		return false, true
	}
	open = errors.Is(err, unix.EAGAIN)
	return open, open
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
