package hostfilter

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

// Route implements [broker.Filter]. A connection goes to the DNS responder, to the proxy,
// or straight to the host that its address stands for.
func (f *Filter) Route(ctx context.Context, addr netip.AddrPort, closed bool) (serve func(net.Conn), err error) {
	names, port := cmp.Or(f.Names, &f.ownNames), int(addr.Port())
	if port == 53 {
		return names.serveDNS, nil
	}
	host := addr.Addr().String()
	if !addr.Addr().IsLoopback() {
		hosts, grants := names.hosts(addr.Addr()), f.Grants()
		host = hosts[max(0, slices.IndexFunc(hosts, func(host string) bool { return grants.Allows(host, port) }))]
	}
	switch {
	case f.isProxy(host, port):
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

// isProxy reports whether host and port mean our proxy. The company's does too, since
// git's or Maven's config may name it.
func (f *Filter) isProxy(host string, port int) bool {
	via, _ := f.companyProxy("https", "example.com")
	isCompany := func(host string) bool {
		return via != nil && strings.EqualFold(hostPort(strings.TrimSuffix(host, "."), port), proxyAddress(via))
	}
	return hostPort(host, port) == broker.ProxyAddress || isCompany(host) || isLoopback(host) && isCompany("localhost")
}

// dialErrno returns what a process is told of a connection that the filter did not make.
func dialErrno(err error, addr netip.Addr) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	switch _, refused := errors.AsType[*RefusedError](err); {
	case addr.IsLoopback():
		return syscall.ECONNREFUSED
	case refused:
		return syscall.ENETUNREACH
	case os.IsTimeout(err):
		return syscall.ETIMEDOUT
	}
	return syscall.EHOSTUNREACH
}
