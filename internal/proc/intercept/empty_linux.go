package intercept

import (
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A standIn is the empty file that a caller got last, and the file that it stands for.
type standIn struct {
	pid, fd int
	stat    unix.Stat_t
}

// giveStandIn answers an open with a file that holds text.
func (s *server) giveStandIn(c *Call, r *request, text []byte) error {
	empty, err := s.openEmpty(r)
	if err != nil {
		return unix.ENOENT
	}
	if len(text) > 0 {
		_, _ = unix.Pwrite(empty, text, 0) // or it stays empty
		return c.handOver(empty, r.Flags)
	}
	fd, _ := c.give(empty, r.Flags&unix.O_CLOEXEC != 0, closeFD)
	s.standIn = standIn{c.PID, fd, r.to.stat}
	s.standIn.stat.Size, s.standIn.stat.Blocks = 0, 0
	return errAnswered
}

// openEmpty prefers the empty, read-only file that the caller's sandbox has put at the path,
// since cp checks that it has opened the file that it listed.
func (s *server) openEmpty(r *request) (int, error) {
	isMask := func(stat *unix.Stat_t) bool { return stat.Size == 0 && stat.Mode&(unix.S_IFMT|0o222) == unix.S_IFREG }
	if isMask(&r.to.stat) {
		if fd, err := s.view.open(r.Path, unix.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
			if stat := new(unix.Stat_t); unix.Fstat(fd, stat) == nil && isMask(stat) {
				return fd, nil
			}
			closeFD(fd)
		}
	}
	return unix.MemfdCreate("empty", unix.MFD_CLOEXEC)
}

// answerStat answers an fstat of the stand-in with what is true of the file that it stands for.
func (s *standIn) answerStat(c *Call) error {
	if c.PID != s.pid || int(int32(c.Args[0])) != s.fd {
		return nil
	}
	if file, _ := os.Readlink(c.descriptor(int32(s.fd))); !strings.HasPrefix(file, "/memfd:empty") || c.Check() != nil {
		return nil
	}
	address := c.Args[1]
	if c.Number == statCalls[1] {
		address = c.Args[2]
	}
	data := unsafe.Slice((*byte)(unsafe.Pointer(&s.stat)), unsafe.Sizeof(s.stat))
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}
	_, err := unix.ProcessVMWritev(c.PID, localMemory(data), remote, 0)
	return done(err)
}
