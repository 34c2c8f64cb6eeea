package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// connect returns the answer to a connect call. It decides by the address alone: the
// kernel refuses one whose family is not the socket's.
func (n *Network) connect(c *Client, call *intercept.Call) error {
	size := uint32(call.Args[2])
	if size < 2 || size > 128 {
		return unix.EINVAL
	}
	raw := make([]byte, size)
	if err := call.Read(call.Args[1], raw); err != nil {
		return err
	}
	direct := func(fd int) error {
		_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&raw[0])), uintptr(size))
		if errno != 0 {
			return errno
		}
		return nil
	}
	var addr netip.Addr
	switch family := native.Uint16(raw); {
	case family == unix.AF_UNIX && size > 2:
		return n.connectUnix(c, call, raw[2:], direct)
	case family == unix.AF_UNSPEC: // this disconnects
		return n.withSocket(call, direct)
	case family == unix.AF_INET && size >= 8:
		addr = netip.AddrFrom4([4]byte(raw[4:]))
	case family == unix.AF_INET6 && size >= 24:
		addr = netip.AddrFrom16([16]byte(raw[8:]))
	default:
		return unix.EAFNOSUPPORT
	}
	return n.withSocket(call, func(fd int) error {
		bridged := addr.IsUnspecified() || addr == netip.IPv6Loopback() || addr.Unmap().String() == "127.0.0.1"
		port, stream := binary.BigEndian.Uint16(raw[2:]), option(fd, unix.SO_TYPE) == unix.SOCK_STREAM
		if other := n.joined.Load(); other != nil && c.rules.Filter == nil && bridged && stream &&
			!slices.Contains(c.rules.UserPorts, int(port)) {
			binary.BigEndian.PutUint16(raw[2:], other.outsidePort(port))
		}
		if c.rules.Filter == nil || n.private() && !stream {
			return direct(fd)
		}
		return n.connectTCP(c, fd, netip.AddrPortFrom(addr, port))
	})
}

// connectTCP connects fd to one of the network's own listeners, or to the client's filter.
func (n *Network) connectTCP(c *Client, fd int, asked netip.AddrPort) error {
	if _, err := unix.Getpeername(fd); err == nil {
		return unix.EISCONN
	}
	if !n.private() {
		if err := bindToLoopback(fd); err != nil {
			return err
		}
	}
	addr := asked.Addr().Unmap()
	if addr.IsUnspecified() {
		addr = loopback(addr)
	}
	to := netip.AddrPortFrom(addr, asked.Port())
	if addr.IsLoopback() && to.String() != ProxyAddress && n.ours(n.accepting(to)) {
		return connectTo(fd, to, asked)
	}
	closed := addr.IsLoopback() && (n.isBridge(to.Port()) || len(machine.accepting(to)) == 0)
	serve, err := c.rules.Filter.Route(c.ctx, to, closed)
	if err != nil {
		return err
	}
	conn, result := n.attach(fd, asked)
	if conn == nil {
		conn, _ = net.Pipe()
		_ = conn.Close() // so that serve only cleans up
	}
	n.busy.Add(1)
	go func() {
		defer n.busy.Add(-1)
		serve(conn)
	}()
	return result
}

// connectTo connects fd to an address, written in the family of the one that was asked for.
func connectTo(fd int, to, asked netip.AddrPort) error {
	if asked.Addr().Is4In6() {
		to = netip.AddrPortFrom(netip.AddrFrom16(to.Addr().As16()), to.Port())
	}
	_, sa := sockaddr(to)
	return unix.Connect(fd, sa)
}

// attach connects fd to this process. It returns this end, or nil, and the result of connect(2).
// The listener lives only that long, so no port leads other processes to a client's filter.
func (n *Network) attach(fd int, asked netip.AddrPort) (net.Conn, error) {
	listener, err := n.listen(loopback(asked.Addr().Unmap()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	result := connectTo(fd, listener.Addr().(*net.TCPAddr).AddrPort(), asked)
	if result != nil && !errors.Is(result, unix.EINPROGRESS) {
		return nil, result
	}
	_ = listener.SetDeadline(time.Now().Add(10 * time.Second))
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return nil, unix.ECONNABORTED
		}
		if conn.RemoteAddr().(*net.TCPAddr).AddrPort() == localAddress(fd) {
			return conn, result
		}
		_ = conn.Close()
	}
}

// connectUnix returns the answer to a connect call for a unix socket. A path is opened once,
// and the connection goes through that descriptor, so a swapped symlink changes nothing.
func (n *Network) connectUnix(c *Client, call *intercept.Call, name []byte, direct func(fd int) error) error {
	shown, networks := "@"+string(name[1:]), []*Network{n}
	matches := func(l listener) bool { return l.name == string(name) }
	connect := func(fd int) error {
		if option(fd, unix.SO_TYPE) == unix.SOCK_DGRAM { // it would find another socket of the same abstract name
			return unix.EPROTOTYPE
		}
		return direct(fd)
	}
	if name[0] != 0 {
		path, _, _ := bytes.Cut(name, []byte{0})
		file, err := call.Open(string(path))
		if err != nil {
			return err
		}
		defer ipc.CloseAll(file)
		shown, matches = file.Name(), boundTo(call, file)
		connect = func(fd int) error {
			return unix.Connect(fd, &unix.SockaddrUnix{Name: fmt.Sprint("/proc/self/fd/", file.Fd())})
		}
		if granted(c.rules.Sockets, file) {
			return n.withSocket(call, connect)
		}
		if other := n.joined.Load(); other != nil { // unlike an abstract name, a path leads into any namespace
			networks = append(networks, other)
		}
	}
	for _, network := range append(networks, &machine) {
		listeners, err := network.unixListeners(matches)
		switch {
		case err != nil && network == n:
			return err
		case network.ours(listeners):
			return n.withSocket(call, connect)
		case len(listeners) > 0:
			if c.rules.Refused != nil {
				c.rules.Refused(shown)
			}
			return unix.EACCES
		}
	}
	if c.rules.KernelChecksSockets {
		return nil
	}
	return unix.ECONNREFUSED // a server that finds a stale socket file expects this, and then replaces it
}

// granted reports whether a file that was opened in a sandbox is one of sockets, or in one of them.
func granted(sockets []string, file *os.File) bool {
	if !workspace.WithinAny(sockets, file.Name()) {
		return false
	}
	inside, _ := file.Stat()
	outside, err := os.Stat(file.Name())
	return err == nil && os.SameFile(inside, outside)
}

// boundTo returns a function that reports whether a listener is bound to file.
func boundTo(call *intercept.Call, file *os.File) func(listener) bool {
	var stat unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_MNT_ID, &stat)
	return func(l listener) bool {
		if err != nil || l.fileInode != uint32(stat.Ino) {
			return false
		}
		// On btrfs and overlayfs, only mountinfo gives the device that sock_diag does.
		mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", call.PID))
		_, line, _ := strings.Cut("\n"+string(mounts), fmt.Sprintf("\n%d ", stat.Mnt_id))
		var parent, major, minor uint32
		_, err := fmt.Sscanf(line, "%d %d:%d", &parent, &major, &minor)
		return err == nil && l.fileDevice == major<<20|minor
	}
}
