//go:build unix

package jsonrpc

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// tryWriter returns a function that writes as much as dst takes at once, or nil
// unless dst is a non-blocking file. The function is not safe for concurrent
// use. It hides errors: the ordinary write of the remainder meets them again.
func tryWriter(dst io.Writer) func([]byte) int {
	f, ok := dst.(*os.File)
	if !ok {
		return nil
	}
	conn, err := f.SyscallConn()
	if err != nil {
		return nil
	}
	nonblocking := false
	_ = conn.Control(func(fd uintptr) {
		flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
		nonblocking = err == nil && flags&unix.O_NONBLOCK != 0
	})
	if !nonblocking {
		return nil
	}

	// One closure serves every write, so that none allocates.
	var data []byte
	var written int
	write := func(fd uintptr) bool {
		written, _ = unix.Write(int(fd), data)
		return true
	}
	return func(p []byte) int {
		data, written = p, 0
		_ = conn.Write(write)
		data = nil
		return max(written, 0)
	}
}

func readerIsGone(dst io.Writer) (gone bool) {
	f, ok := dst.(*os.File)
	if !ok {
		return false
	}
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
			_, _ = unix.Poll(state, 0)
			gone = state[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
		})
	}
	return gone
}
