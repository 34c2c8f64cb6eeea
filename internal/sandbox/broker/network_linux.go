package broker

import (
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

// Network is a group of clients that may reach each other's listeners, such as a shell
// session. The zero value is for clients in the machine's network namespace.
type Network struct {
	busy   atomic.Int32            // calls and connections in progress
	joined atomic.Pointer[Network] // see Join

	asking sync.Mutex
	inside *ipc.Conn[unix.Errno, [3]int] // to a process in the private namespace, if there is one

	mu      sync.Mutex
	owners  map[uint32]*Client // of listening sockets, by inode
	bridges map[uint16]*bridge // by the port inside
	made    map[uint32]madeSocket
}

// machine stands for the machine's own namespace in queries.
var machine Network

// PrivateNetwork returns a Network for clients in a network namespace of their own.
// Some process in there must pass peer to [ServeSockets].
func PrivateNetwork() (n *Network, peer *os.File, err error) {
	conn, peer, err := ipc.Pair[unix.Errno, [3]int]()
	return &Network{inside: conn}, peer, err
}

// ServeSockets makes sockets for the [PrivateNetwork] whose peer is descriptor fd, in the
// background. A socket stays in the namespace where it was made, whoever uses it.
func ServeSockets(fd int) error {
	conn, err := ipc.Open[[3]int, unix.Errno](fd)
	if err != nil {
		return err
	}
	go func() {
		for args, _, err := conn.Recv(); err == nil; args, _, err = conn.Recv() {
			fd, err := unix.Socket(args[0], args[1]|unix.SOCK_CLOEXEC, args[2])
			if errno, failed := errors.AsType[unix.Errno](err); failed {
				_ = conn.Send(errno) // Recv notices that the other side has left
				continue
			}
			socket := os.NewFile(uintptr(fd), "socket")
			_ = errors.Join(conn.Send(0, socket), socket.Close())
		}
	}()
	return nil
}

// Join lets the clients of two networks reach each other's unix sockets by path. Those that have
// all of IP also reach the other's published ports by their own numbers.
func (n *Network) Join(other *Network) {
	n.joined.Store(other)
	other.joined.Store(n)
}

// Close releases the network. Close its clients too.
func (n *Network) Close() {
	if n.private() {
		n.inside.Close()
	}
}

func (n *Network) private() bool { return n.inside != nil }

// socket makes a blocking socket in the network's namespace.
func (n *Network) socket(family, kind, protocol int) (*os.File, error) {
	if !n.private() {
		fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
		return os.NewFile(uintptr(fd), "socket"), err
	}
	n.asking.Lock()
	defer n.asking.Unlock()
	_ = n.inside.Send([3]int{family, kind, protocol}) // Recv fails too
	errno, files, err := n.inside.Recv()
	switch {
	case err != nil:
		return nil, unix.ENETDOWN
	case errno != 0:
		return nil, errno
	case len(files) == 0:
		return nil, unix.EMFILE
	}
	return files[0], nil
}

// listen returns a listener on a free port of addr, in the network's namespace.
func (n *Network) listen(addr netip.Addr) (*net.TCPListener, error) {
	family, sa := sockaddr(netip.AddrPortFrom(addr, 0))
	socket, err := n.socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer ipc.CloseAll(socket)
	// Where BBR is the default, its pacing halves the speed of this hop, which never leaves the machine.
	_ = unix.SetsockoptString(int(socket.Fd()), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	if err := errors.Join(unix.Bind(int(socket.Fd()), sa), unix.Listen(int(socket.Fd()), 16)); err != nil {
		return nil, err
	}
	listener, err := net.FileListener(socket)
	tcp, _ := listener.(*net.TCPListener)
	return tcp, err
}

// dial connects to a listener in the network's namespace.
func (n *Network) dial(to netip.AddrPort) (net.Conn, error) {
	family, sa := sockaddr(to)
	socket, err := n.socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer ipc.CloseAll(socket)
	if err := unix.Connect(int(socket.Fd()), sa); err != nil {
		return nil, err
	}
	return net.FileConn(socket)
}

// ours reports whether there are listeners, and all are its clients'.
func (n *Network) ours(listeners []listener) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range listeners {
		if n.owners[l.inode] == nil {
			return false
		}
	}
	return len(listeners) > 0
}

func (n *Network) forget(c *Client) {
	n.mu.Lock()
	maps.DeleteFunc(n.owners, func(_ uint32, owner *Client) bool { return owner == c })
	n.dropClosed()
	n.mu.Unlock()
	if c.published.Load() {
		n.publish(c)
	}
}

func sockaddr(addr netip.AddrPort) (family int, _ unix.Sockaddr) {
	if addr.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: addr.Addr().As16(), Port: int(addr.Port())}
}

// localAddress returns the address that an IP socket is bound to.
func localAddress(fd int) netip.AddrPort {
	switch sa, _ := unix.Getsockname(fd); sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port))
	}
	return netip.AddrPort{}
}

// loopback returns the loopback address of addr's family.
func loopback(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}
