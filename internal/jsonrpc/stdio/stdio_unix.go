//go:build unix

package stdio

import (
	"os"

	"golang.org/x/sys/unix"
)

// reopen returns a duplicate of f, non-blocking where that is safe, or f itself
// if it cannot be duplicated.
func reopen(f *os.File) (*os.File, func()) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return f, func() {}
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	switched := err == nil && flags&unix.O_NONBLOCK == 0 && privatePipe(f) && unix.SetNonblock(fd, true) == nil
	dup := os.NewFile(uintptr(fd), f.Name())
	return dup, func() {
		// Closing comes first: it wakes a pending read, which would otherwise
		// block for good once the mode is back.
		if switched {
			_ = dup.Close()
			_ = unix.SetNonblock(int(f.Fd()), false)
		}
	}
}

// privatePipe reports whether f is a pipe or socket other than standard error.
// After 2>&1 the two share a mode, and neither loggers nor child processes
// expect standard error to fail with EAGAIN.
func privatePipe(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return false
	}
	stderr, err := os.Stderr.Stat()
	return err != nil || !os.SameFile(info, stderr)
}
