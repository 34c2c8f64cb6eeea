//go:build unix

package stdio

import (
	"os"

	"golang.org/x/sys/unix"
)

// Open returns standard input and output, and a function to call before exit. Until then,
// use neither os.Stdin nor os.Stdout.
//
// Go reads and writes those with blocking calls, which can stall a 64 KiB message for milliseconds and
// cannot be interrupted. So pipes and sockets are switched to non-blocking mode, for the runtime's poller.
// Every process that holds a pipe shares its mode, which is why restore puts that back.
//
// A write to out after its reader has gone returns an error, where os.Stdout would raise SIGPIPE.
func Open() (in, out *os.File, restore func()) {
	in, restoreIn := reopen(os.Stdin)
	out, restoreOut := reopen(os.Stdout)
	return in, out, func() {
		restoreOut()
		restoreIn()
	}
}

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
