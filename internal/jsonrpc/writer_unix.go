//go:build unix

package jsonrpc

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// withDescriptor calls use if dst is an open file.
func withDescriptor(dst io.Writer, use func(fd uintptr)) {
	if f, ok := dst.(*os.File); ok {
		if conn, err := f.SyscallConn(); err == nil {
			_ = conn.Control(use)
		}
	}
}

func isNonblocking(dst io.Writer) (is bool) {
	withDescriptor(dst, func(fd uintptr) {
		flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
		is = err == nil && flags&unix.O_NONBLOCK != 0
	})
	return is
}

// writeWhatFits writes as much as a non-blocking file takes at once. It hides
// errors: the ordinary write of the remainder meets them again.
func writeWhatFits(dst io.Writer, p []byte) (n int) {
	withDescriptor(dst, func(fd uintptr) { n, _ = unix.Write(int(fd), p) })
	return max(n, 0)
}

func readerIsGone(dst io.Writer) (gone bool) {
	withDescriptor(dst, func(fd uintptr) {
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		_, _ = unix.Poll(state, 0)
		gone = state[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
	})
	return gone
}
