package broker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxPorts is how many ports of one client are published.
const maxPorts = 32

// bridge forwards a port on the machine's loopback to one in a private namespace.
type bridge struct {
	port  int // on the machine
	close context.CancelFunc
}

// publish opens and closes bridges to match what published clients listen on now, and returns c's ports.
func (n *Network) publish(c *Client) (ports []Port) {
	n.mu.Lock()
	defer n.mu.Unlock()
	listeners, _ := n.tcpListeners(0) // a namespace that is gone has none
	slices.SortFunc(listeners, func(a, b listener) int {
		return cmp.Or(cmp.Compare(a.addr.Port(), b.addr.Port()), a.addr.Compare(b.addr))
	})
	wanted, counts := map[uint16]*bridge{}, map[*Client]int{}
	for _, l := range listeners {
		owner, port := n.owners[l.inode], l.addr.Port()
		if _, seen := wanted[port]; seen || owner == nil || !owner.published.Load() || counts[owner] == maxPorts {
			continue
		}
		counts[owner]++
		host, outside := "localhost", int(port)
		if wanted[port] = n.bridges[port]; n.private() {
			if wanted[port] == nil {
				wanted[port] = n.openBridge(port)
			}
			if wanted[port] == nil {
				continue
			}
			outside = wanted[port].port
		} else if addr := l.addr.Addr(); !addr.IsUnspecified() && addr != loopback(netip.IPv4Unspecified()) {
			host = addr.String()
		}
		if owner == c {
			ports = append(ports, Port{int(port), "http://" + net.JoinHostPort(host, strconv.Itoa(outside))})
		}
	}
	for port, b := range n.bridges {
		if b != nil && wanted[port] == nil {
			b.close()
		}
	}
	n.bridges = wanted
	return ports
}

// outsidePort returns the machine's port that leads to a published one, or else port itself.
func (n *Network) outsidePort(port uint16) uint16 {
	n.publish(nil)
	n.mu.Lock()
	defer n.mu.Unlock()
	if b := n.bridges[port]; b != nil {
		return uint16(b.port)
	}
	return port
}

func (n *Network) isBridge(port uint16) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, b := range n.bridges {
		if b != nil && b.port == int(port) {
			return true
		}
	}
	return false
}

// openBridge bridges a port under the same number if that is free, and returns nil if none is.
func (n *Network) openBridge(inside uint16) *bridge {
	for _, port := range []int{int(inside), 0, 0, 0} {
		// "localhost" may mean either address, so both must lead here.
		v4, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			continue
		}
		port = v4.Addr().(*net.TCPAddr).Port
		listeners := []net.Listener{v4}
		if v6, err := net.ListenTCP("tcp6", &net.TCPAddr{IP: net.IPv6loopback, Port: port}); err == nil {
			listeners = append(listeners, v6)
		} else if errors.Is(err, unix.EADDRINUSE) {
			_ = v4.Close()
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		for _, l := range listeners {
			go func() {
				for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
					if !n.start(func() { n.forward(ctx, conn, inside) }) {
						_ = conn.Close()
					}
				}
			}()
		}
		return &bridge{port, func() {
			cancel()
			for _, l := range listeners {
				_ = l.Close()
			}
		}}
	}
	return nil
}

// forward relays a connection from the machine to whatever listens on a port inside.
func (n *Network) forward(ctx context.Context, outside net.Conn, port uint16) {
	listeners, _ := n.tcpListeners(port)
	for _, l := range listeners {
		if inside, err := n.dial(l.addr); err == nil { // the kernel takes a wildcard address for loopback
			Relay(ctx, outside, inside)
			return
		}
	}
	_ = outside.Close()
	n.publish(nil)
}
