package broker

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// maxBusy bounds a network's calls and connections in progress, each of which holds
// descriptors, and perhaps a thread, of this process.
const maxBusy = 2048

// Calls returns the system calls that [Network.Handle] must get, or why there can be no broker.
func Calls() ([]int, error) { return calls() }

var calls = sync.OnceValues(func() ([]int, error) {
	_, tcpErr := machine.tcpListeners(0)
	_, unixErr := machine.unixListeners(func(listener) bool { return false })
	if err := cmp.Or(tcpErr, unixErr); err != nil {
		const why = "the kernel does not list sockets (%w); it needs the modules tcp_diag and unix_diag"
		return nil, fmt.Errorf(why, err)
	}
	if _, err := copyDescriptor(os.Getpid(), -1); errors.Is(err, unix.EBADF) {
		return []int{unix.SYS_CONNECT, unix.SYS_LISTEN}, nil
	}
	return []int{unix.SYS_CONNECT, unix.SYS_LISTEN, unix.SYS_SOCKET, unix.SYS_BIND}, nil // see makeSocket
})

// Handle answers one of [Calls] for a client, in the background.
func (n *Network) Handle(c *Client, call *intercept.Call) {
	c.network.Store(n)
	started := n.start(func() {
		switch call.Number {
		case unix.SYS_CONNECT:
			call.Answer(n.connect(c, call))
		case unix.SYS_LISTEN:
			backlog := int(int32(call.Args[1]))
			call.Answer(n.withSocket(call, func(fd int) error { return n.startListening(c, fd, backlog) }))
		default:
			n.makeSocket(call)
		}
	})
	if !started {
		call.Answer(unix.ENOBUFS)
	}
}

// start runs work in the background, unless the network is too busy.
func (n *Network) start(work func()) bool {
	if n.busy.Add(1) > maxBusy {
		n.busy.Add(-1)
		return false
	}
	go func() {
		defer n.busy.Add(-1)
		work()
	}()
	return true
}

// withSocket passes use a copy of the socket in a call's first argument, and returns the call's answer.
func (n *Network) withSocket(call *intercept.Call, use func(fd int) error) error {
	fd, err := copyDescriptor(processOf(call), int(int32(call.Args[0])))
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return cmp.Or(n.withMadeSocket(call, use), intercept.SkipCall)
	} else if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if err := call.Check(); err != nil {
		return err
	}
	return cmp.Or(use(fd), intercept.SkipCall)
}

// processOf returns the process of the calling thread, or 0 if it is gone.
func processOf(call *intercept.Call) int {
	pid, _ := strconv.Atoi(strings.Join(call.Status("Tgid"), ""))
	return pid
}

func copyDescriptor(pid, fd int) (int, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(pidfd) }()
	return unix.PidfdGetfd(pidfd, fd, 0)
}

func inodeOf(fd int) uint32 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // it cannot fail on an open descriptor
	return uint32(stat.Ino)
}

func option(fd, name int) int {
	value, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, name) // 0 for what is no socket
	return value
}

// startListening makes a listen call, and records whose listener it is.
func (n *Network) startListening(c *Client, fd, backlog int) error {
	tcp := option(fd, unix.SO_DOMAIN) != unix.AF_UNIX
	if tcp && c.rules.Filter != nil && !n.private() {
		if err := bindToLoopback(fd); err != nil {
			return err
		}
		// With SO_REUSEPORT it could take connections that are meant for the user's service.
		if port := localAddress(fd).Port(); port != 0 && option(fd, unix.SO_REUSEPORT) != 0 {
			if others, err := n.tcpListeners(port); err != nil || len(others) > 0 && !n.ours(others) {
				return unix.EADDRINUSE
			}
		}
	}
	if err := n.listenFor(c, fd, backlog); err != nil {
		return err
	}
	if tcp && n.private() {
		c.Ports() // so that the bridge is there before the program says that it is ready
	}
	return nil
}

func (n *Network) listenFor(c *Client, fd, backlog int) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.owners)%1024 == 0 { // forget the listeners that have closed
		tcp, tcpErr := n.tcpListeners(0)
		local, localErr := n.unixListeners(func(l listener) bool { return n.owners[l.inode] != nil })
		if err := cmp.Or(tcpErr, localErr); err != nil {
			return err
		}
		open := map[uint32]*Client{}
		for _, l := range append(tcp, local...) {
			if owner := n.owners[l.inode]; owner != nil {
				open[l.inode] = owner
			}
		}
		n.owners = open
	}
	err := unix.Listen(fd, backlog)
	if err == nil {
		n.owners[inodeOf(fd)] = c
	}
	return err
}

// bindToLoopback keeps a socket's packets on the loopback interface, whatever its
// address and options. Only a privileged process can undo that.
func bindToLoopback(fd int) error {
	if device, _ := unix.GetsockoptString(fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device == "lo" {
		return nil
	}
	return unix.BindToDevice(fd, "lo")
}
