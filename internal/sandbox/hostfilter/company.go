package hostfilter

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing/iotest"
	"time"

	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

var proxyFromEnvironment = http.ProxyFromEnvironment // tests replace it, since it reads the environment once

// companyProxy returns the proxy that this process's environment names for a target, or nil.
func companyProxy(scheme, target string) (*url.URL, error) {
	via, err := proxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: scheme, Host: target}})
	// The error would quote the proxy's password.
	if err != nil || via != nil && ports[via.Scheme] == "" {
		return nil, errors.New("HTTP_PROXY and HTTPS_PROXY must be http:// or https:// URLs where sinkguard is started")
	}
	return via, nil
}

func proxyAddress(via *url.URL) string {
	return net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), ports[via.Scheme]))
}

// isProxy reports whether host and port mean our proxy. The company's does too, since
// git's or Maven's config may name it.
func isProxy(host string, port int) bool {
	via, _ := companyProxy("https", "example.com")
	isCompany := func(host string) bool {
		return via != nil && strings.EqualFold(hostPort(strings.TrimSuffix(host, "."), port), proxyAddress(via))
	}
	return hostPort(host, port) == broker.ProxyAddress || isCompany(host) || isLoopback(host) && isCompany("localhost")
}

// checkBehindProxy applies the address rules as far as it can. The proxy resolves
// the name itself, and behind one this machine often cannot.
func (g Grants) checkBehindProxy(ctx context.Context, host string, port int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, addr := range addrs {
		if err := g.checkAddress(host, netip.AddrPortFrom(addr, uint16(port))); err != nil {
			return err
		}
	}
	return nil
}

// dialProxy connects to a company's proxy, and with tunnel goes on through it to target.
func dialProxy(ctx context.Context, via *url.URL, tunnel bool, target string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if via.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", proxyAddress(via))
	if err != nil || !tunnel {
		return conn, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: target}, Header: http.Header{}}
	authorize(request, via)
	_ = request.Write(conn) // a failure shows in the reply
	// An SSH server speaks first, so nothing past the reply may be read.
	reply, err := http.ReadResponse(bufio.NewReader(iotest.OneByteReader(io.LimitReader(conn, maxHeader))), request)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy %s answered %d %s", via.Host, reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func authorize(request *http.Request, via *url.URL) {
	if password, _ := via.User.Password(); via.User != nil {
		credentials := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
}
