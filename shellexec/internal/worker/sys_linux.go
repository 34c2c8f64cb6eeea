package worker

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func threadID() int { return unix.Gettid() }

// dropChildSignals has the kernel discard SIGCHLD. Go's handler would wake a thread for
// nothing each time a script ends, and signal.Ignore would also discard the exit status.
func dropChildSignals() {
	var byDefault [4]uint64 // struct sigaction
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), uintptr(unsafe.Pointer(&byDefault)), 0,
		maskSize, 0, 0)
}

// signalProcess signals the process whose directory in /proc is dir, and never a later one with its id.
func signalProcess(dir *os.File, signal unix.Signal) error {
	return unix.PidfdSendSignal(int(dir.Fd()), signal, nil, 0)
}

// bulkSize is the most that an unprivileged user may make a pipe hold, by default.
const bulkSize = 1 << 20

// move passes on what the pipe src holds, without copying it.
func move(src, dst *os.File) (int64, error) {
	n, err := unix.Splice(int(src.Fd()), nil, int(dst.Fd()), nil, bulkSize, unix.SPLICE_F_MOVE)
	return int64(n), err //nolint:unconvert // it is an int on 32-bit systems
}

// enlarge lets a pipe hold more, if the user's quota allows.
func enlarge(pipe *os.File) bool {
	_, err := unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, bulkSize)
	return err == nil
}
