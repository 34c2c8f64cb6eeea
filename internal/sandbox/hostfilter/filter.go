// Package hostfilter makes network connections on behalf of a sandbox, to the
// granted hosts and ports only. It runs outside the sandbox, and has three parts:
// a dialer that applies the grants, an HTTP proxy on top of that, and a DNS
// responder for programs that use no proxy.
package hostfilter

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

const dialTimeout = 15 * time.Second

// Filter applies one set of grants. It is safe for concurrent use.
type Filter struct {
	// Grants is called for each connection, so its result may change at any time.
	Grants func() Grants
	// Report is told of each connection, before any of its data passes.
	Report func(Connection)
	// Names may be shared by filters whose programs pass addresses to each other.
	Names *Names
}

// Connection describes one attempt to connect.
type Connection struct {
	// Target is the host and port that were asked for.
	Target string
	// Address is the address that was connected to: the host's, or a company's proxy's.
	Address string
	// Err is why there is no connection.
	Err error
	// Needs is set if the filter refused it, to what would allow it. Err is then a sentence that names the host.
	Needs *Grants
}

// A refusal is the error for a connection that the grants do not allow.
type refusal struct {
	reason string
	needs  Grants
}

func (r *refusal) Error() string { return r.reason }

// Route implements [broker.Filter]. A connection goes to the DNS responder, to the proxy,
// or straight to the host that its address stands for.
func (f *Filter) Route(ctx context.Context, addr netip.AddrPort, closed bool) (serve func(net.Conn), err error) {
	host, port := addr.Addr().String(), int(addr.Port())
	if port == 53 {
		return f.Names.serveDNS, nil
	}
	if !addr.Addr().IsLoopback() {
		hosts, grants := f.Names.hosts(addr.Addr()), f.Grants()
		host = hosts[max(0, slices.IndexFunc(hosts, func(host string) bool { return grants.Allows(host, port) }))]
	}
	switch {
	case isProxy(host, port):
		return func(client net.Conn) { f.serveProxy(ctx, client) }, nil
	case closed:
		return nil, syscall.ECONNREFUSED // no grant would change that, so it is not reported
	}
	server, _, err := f.dial(ctx, "https", host, port)
	if err != nil {
		return nil, dialErrno(err, addr.Addr())
	}
	return func(client net.Conn) { broker.Relay(ctx, client, server) }, nil
}

// dialErrno returns what a process is told of a connection that the filter did not make.
func dialErrno(err error, addr netip.Addr) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	switch _, refused := errors.AsType[*refusal](err); {
	case addr.IsLoopback():
		return syscall.ECONNREFUSED
	case refused:
		return syscall.ENETUNREACH
	case os.IsTimeout(err):
		return syscall.ETIMEDOUT
	}
	return syscall.EHOSTUNREACH
}

// dial connects to a granted host, through the company's proxy for the scheme if there is one,
// and returns that too. For "http" it stops at the proxy, and opens no tunnel. A name is
// resolved only after it is allowed, and only once.
func (f *Filter) dial(ctx context.Context, scheme, host string, port int) (conn net.Conn, via *url.URL, err error) {
	host, ok := canonical(host)
	if !ok || CheckPort(port) != nil {
		return nil, nil, errors.New("the host or port is not valid")
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	report := Connection{Target: hostPort(host, port)}
	defer func() {
		if refused, ok := errors.AsType[*refusal](err); ok {
			err, report.Needs = refused, &refused.needs
		} else if err == nil {
			report.Address = conn.RemoteAddr().String()
		}
		report.Err = err
		f.Report(report)
	}()

	grants := f.Grants()
	if !grants.Allows(host, port) {
		return nil, nil, &refusal{report.Target + " is not among the allowed hosts and ports", grantFor(host, port)}
	}
	if via, err = companyProxy(scheme, report.Target); err != nil {
		return nil, nil, err
	}
	if via != nil {
		if err := grants.checkBehindProxy(ctx, host, port); err != nil {
			return nil, nil, err
		}
		conn, err = dialProxy(ctx, via, scheme == "https", report.Target)
		return conn, via, err
	}
	// Control sees each address just before it is dialled, so no second lookup can swap it.
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		resolved, _ := netip.ParseAddrPort(address) // the zero value is refused
		return grants.checkAddress(host, resolved)
	}}
	conn, err = dialer.DialContext(ctx, "tcp", report.Target)
	return conn, nil, err
}
