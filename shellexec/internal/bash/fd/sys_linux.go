package fd

import "golang.org/x/sys/unix"

func pipe(p *[2]int) error { return unix.Pipe2(p[:], unix.O_CLOEXEC) }

// unread is the number of bytes waiting in a pipe, or 0 if that is unknown.
func unread(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	return int(int32(n))
}

func splice(src, dst int) (int, error) {
	n, err := unix.Splice(src, nil, dst, nil, bulkPipe, unix.SPLICE_F_MOVE)
	if n > 0 && n < bulkPipe/4 {
		// Let the pipe fill a little, rather than wake for every write.
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 200_000}, nil)
	}
	return int(n), err
}

// grow enlarges pipes where the kernel allows, which saves context switches.
func grow(fds ...int) {
	for _, fd := range fds {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, bulkPipe)
	}
}
