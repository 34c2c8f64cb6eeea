package tree

import (
	"strconv"

	"golang.org/x/sys/unix"
)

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
