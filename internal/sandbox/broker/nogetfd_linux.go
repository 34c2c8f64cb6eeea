package broker

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

// Docker's default seccomp profile refuses pidfd_getfd, so there a caller's socket cannot
// be copied. The broker then makes each socket itself, and keeps a copy until it is in use.

// madeSocket is the broker's copy of a socket that it gave to a process.
type madeSocket struct {
	file *os.File
	link string // the process's descriptor, in /proc
}

// makeSocket answers a socket or a bind call. A copy would keep the port of a socket that
// its process has closed, so both first drop those.
func (n *Network) makeSocket(call *intercept.Call) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dropClosed()
	family, flags := int(int32(call.Args[0])), int(int32(call.Args[1]))
	kind := flags &^ (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK)
	// What might need this process's privileges is left to the caller, and cannot be connected.
	if call.Number == unix.SYS_BIND || family != unix.AF_UNIX && family != unix.AF_INET && family != unix.AF_INET6 ||
		kind != unix.SOCK_STREAM && kind != unix.SOCK_DGRAM && kind != unix.SOCK_SEQPACKET {
		call.Answer(nil)
		return
	}
	file, err := n.socket(family, kind, int(int32(call.Args[2])))
	if err != nil {
		call.Answer(err)
		return
	}
	fd, pid := int(file.Fd()), processOf(call)
	_ = unix.SetNonblock(fd, flags&unix.SOCK_NONBLOCK != 0) // it cannot fail on an open descriptor
	given, _ := call.Give(fd, flags&unix.SOCK_CLOEXEC != 0) // if that fails, dropClosed finds out
	if n.made == nil {
		n.made = map[uint32]madeSocket{}
	}
	n.made[inodeOf(fd)] = madeSocket{file, fmt.Sprintf("/proc/%d/fd/%d", pid, given)}
}

// dropClosed needs n.mu.
func (n *Network) dropClosed() {
	for inode, made := range n.made {
		if socketAt(made.link) != inode {
			ipc.CloseAll(made.file)
			delete(n.made, inode)
		}
	}
}

func socketAt(link string) (inode uint32) {
	target, _ := os.Readlink(link)
	_, _ = fmt.Sscanf(target, "socket:[%d]", &inode) // 0 for anything else
	return inode
}

// withMadeSocket passes use the copy of the socket in a call's first argument.
func (n *Network) withMadeSocket(call *intercept.Call, use func(fd int) error) error {
	inode := socketAt(fmt.Sprintf("/proc/%d/fd/%d", call.PID, int32(call.Args[0])))
	n.mu.Lock()
	made, known := n.made[inode]
	delete(n.made, inode)
	listening := n.owners[inode] != nil
	n.mu.Unlock()
	switch {
	case !known && listening && call.Number == unix.SYS_LISTEN:
		return nil
	case !known:
		return unix.EISCONN
	}
	fd := int(made.file.Fd())
	err := use(fd)
	if option(fd, unix.SO_TYPE) != unix.SOCK_DGRAM && (err == nil || errors.Is(err, unix.EINPROGRESS)) {
		ipc.CloseAll(made.file) // or its peer would never see it closed
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.made[inode] = made
	return err
}
