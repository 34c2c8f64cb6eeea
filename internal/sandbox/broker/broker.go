// Package broker makes the connect and listen calls of sandboxed processes for them.
//
// A seccomp listener stops each call. The broker copies its address, takes a copy of
// its socket, decides, and makes the call itself, so the process cannot change what
// was checked. That gives, with or without a network namespace:
//
//   - loopback and unix sockets that lead only to the sandbox's own listeners
//   - every other connection through the host filter of the [Client] that made it
//   - the sandbox's listeners on the machine's loopback, and on no other interface
package broker

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// Client holds the rights of one process tree, such as one call of a shell session.
// It is safe for concurrent use.
type Client struct {
	rules     Rules
	ctx       context.Context
	cancel    context.CancelFunc
	network   atomic.Pointer[Network] // nil until its first system call
	published atomic.Bool
}

// Rules say what a client may connect to, besides the listeners of its [Network]'s clients.
type Rules struct {
	// Filter decides on TCP connections. If it is nil, all of IP is open.
	Filter Filter
	// UserPorts, with no Filter, stay the machine's even if a joined network has published the same.
	UserPorts []int
	// Sockets are unix sockets, or directories of them.
	Sockets []string
	// KernelChecksSockets leaves the unix sockets of no known listener, such as datagram sockets,
	// to Landlock, which must then also refuse TCP.
	KernelChecksSockets bool
	// Refused, if set, hears of each listening unix socket that was refused. An abstract name starts with "@".
	Refused func(name string)
}

// Filter decides on the TCP connections that lead to none of a network's own listeners.
//
// It is an interface so that helper processes, which import this package, start without
// waiting for the initialization of net/http and of all that Go orders before it.
type Filter interface {
	// Route returns the function that serves a connection to addr and closes it, or the
	// errno for the caller. closed is set if addr is a loopback port that leads nowhere.
	Route(ctx context.Context, addr netip.AddrPort, closed bool) (serve func(net.Conn), err error)
}

// ProxyAddress always leads to a client's Filter. Nothing listens there.
const ProxyAddress = "127.83.71.1:3128"

// Port is a TCP port that a client listens on, and where the user finds it.
type Port struct {
	Port int    `json:"port"`
	URL  string `json:"url"`
}

// NewClient returns a client, which must be closed.
func NewClient(rules Rules) *Client {
	c := &Client{rules: rules}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Publish makes what the client listens on, now and later, reachable on the machine's loopback.
func (c *Client) Publish() {
	c.published.Store(true)
	c.Ports()
}

// Ports returns the lowest few ports that a published client listens on now.
func (c *Client) Ports() []Port {
	if n := c.network.Load(); n != nil && c.published.Load() {
		return n.publish(c)
	}
	return nil
}

// Close ends the client's connections and bridges. Call it once its processes are gone.
func (c *Client) Close() {
	c.cancel()
	if n := c.network.Load(); n != nil {
		n.forget(c)
	}
}

// linger is how long a relay may still deliver what was sent before its context ended.
const linger = 5 * time.Second

// Relay copies between two connections until both directions have ended, and closes them.
func Relay(ctx context.Context, a, b net.Conn) {
	defer func() { _ = errors.Join(a.Close(), b.Close()) }()
	setDeadline := func(t time.Time) { _ = errors.Join(a.SetDeadline(t), b.SetDeadline(t)) }
	defer context.AfterFunc(ctx, func() { setDeadline(time.Now().Add(linger)) })()
	forward := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		} else {
			_ = to.Close()
		}
		if err != nil {
			setDeadline(time.Now().Add(linger)) // the other direction may hold a last reply
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		forward(a, b)
	}()
	forward(b, a)
	<-done
}
