package hostfilter

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAllows(t *testing.T) {
	g := Grants{
		Hosts: []string{"API.example.test.", "*.example.org:8443", "10.0.0.5:22", "[2001:db8::1]:99", "2001:db8::2"},
		Ports: []int{5432},
	}
	for want, targets := range map[bool][]string{
		true: {
			"api.example.test 80", "Api.Example.Test. 443", "a.example.org 8443", "a.b.example.org 8443", "10.0.0.5 22",
			"::ffff:10.0.0.5 22", "2001:DB8:0::1 99", "2001:db8::2 443", "localhost 5432", "127.0.0.1 5432", "::1 5432",
		},
		false: {
			"api.example.test 8080", "x.api.example.test 80", "example.org 8443", "badexample.org 8443",
			"a.example.org 443", ".example.org 8443", "a\x00.example.org 8443", "a/b.example.org 8443",
			"10.0.0.5 80", "2001:db8::2%eth0 443",
			"api.example.test 5432", "10.0.0.5 5432", "127.1 5432", "localhost 80", "api.example.test 0",
		},
	} {
		for _, target := range targets {
			var host string
			var port int
			if _, err := fmt.Sscan(target, &host, &port); err != nil || g.Allows(host, port) != want {
				t.Errorf("%q: want %v (%v)", target, want, err)
			}
		}
	}
}

func TestCheckHost(t *testing.T) {
	for entry, want := range map[string]string{
		"https://example.com": `no "https://"`, "10.0.0.0/8": "range", "example.com:0": "port", "example.com:": "port",
		"example.com:https": "port", "": "not a host", "*": "not a host", "a.*.com": "not a host",
		"*.10.0.0.1":     "not a host",
		"bücher.example": "ASCII", "a b": "not a host", "0x7f000001": "not a host", "me@example.com": "not a host",
	} {
		if err := CheckHost(entry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", entry, err, want)
		}
	}
}

func TestRestricted(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("192.168.1.7"), netip.MustParseAddr("fd00::7")}
	for want, addrs := range map[string]string{
		"": "203.0.113.9 10.1.2.3 192.168.1.8 2001:db8::1 64:ff9b::203.0.113.9",
		"a loopback address": "127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: ::ffff:127.0.0.1 64:ff9b::7f00:1 " +
			"2002:7f00:1::",
		"a link-local address":             "169.254.169.254 fe80::1%eth0 ::ffff:169.254.0.1 2002:a9fe:a9fe::1",
		"a multicast or broadcast address": "224.0.0.1 ff02::1 255.255.255.255",
		"a cloud's metadata service":       "100.100.100.200 fd00:ec2::254 64:ff9b::168.63.129.16",
		"an address of this machine":       "192.168.1.7 ::ffff:192.168.1.7 fd00::7",
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if got := restricted(netip.MustParseAddr(addr), own); got != want {
				t.Errorf("%s: got %q, want %q", addr, got, want)
			}
		}
	}
}

// fixture is a filter whose grants can be changed, with no company's proxy unless via is set.
type fixture struct {
	Filter
	grants  Grants
	via     *url.URL
	reports chan Connection
}

func newFixture(hosts ...string) *fixture {
	f := &fixture{grants: Grants{Hosts: hosts}, reports: make(chan Connection, 100)}
	f.Filter = Filter{
		Grants: func() Grants { return f.grants },
		Report: func(c Connection) { f.reports <- c },
	}
	proxyFromEnvironment = func(*http.Request) (*url.URL, error) { return f.via, nil }
	return f
}

// send writes raw requests to the proxy, and returns all that comes back.
func (f *fixture) send(t *testing.T, requests string) string {
	t.Helper()
	client, served := net.Pipe()
	go f.serveProxy(t.Context(), served)
	go func() { _, _ = io.WriteString(client, requests) }()
	got, _ := io.ReadAll(client)
	return string(got)
}

func echoServer(t *testing.T) (address string, port int) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "served %s %s %q %q", r.RequestURI, body, r.UserAgent(),
			r.Header.Get("Proxy-Authorization"))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), server.Listener.Addr().(*net.TCPAddr).Port
}

func TestProxy(t *testing.T) {
	listed, _ := echoServer(t)
	other, _ := echoServer(t)
	f := newFixture(listed)
	for _, c := range []struct{ request, want string }{
		{"POST http://" + listed + "/a?b HTTP/1.1\r\nContent-Length: 2\r\nProxy-Authorization: x\r\n\r\nhi",
			`served /a?b hi "" ""`},
		{"CONNECT " + listed + " HTTP/1.1\r\n\r\nGET /early HTTP/1.0\r\n\r\n", "served /early"},
		{"GET http://" + other + "/ HTTP/1.1\r\nHost: " + listed + "\r\n\r\n", "403 Forbidden"},
		{"CONNECT " + other + " HTTP/1.1\r\n\r\n", "sinkguard: " + other + " is not among the allowed"},
		{"GET / HTTP/1.1\r\nHost: " + listed + "\r\n\r\n", "400 Bad Request"},
		{"\x05\x01\x00\n", "400 Bad Request"},
	} {
		if got := f.send(t, c.request); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.request, got, c.want)
		}
	}
	if first := <-f.reports; first != (Connection{Target: listed, Address: listed}) || len(f.reports) != 3 {
		t.Errorf("got %+v and %d more reports, want one for each of 4 connections", first, len(f.reports))
	}
}

func TestNameThatLeadsToLoopback(t *testing.T) {
	address, port := echoServer(t)
	f := newFixture(hostPort("localhost", port))
	_, _, err := f.dial(t.Context(), "https", "localhost", port)
	needs := (<-f.reports).Needs
	if !strings.Contains(fmt.Sprint(err), "loopback") || !reflect.DeepEqual(needs, &Grants{Ports: []int{port}}) {
		t.Fatalf("got %v, which needs %v", err, needs)
	}
	for _, more := range []Grants{*needs, {Hosts: []string{address}}} {
		f.grants = more.Add(Grants{Hosts: []string{hostPort("localhost", port)}})
		conn, _, err := f.dial(t.Context(), "https", "localhost", port)
		if err != nil {
			t.Fatalf("with %v: %v", f.grants, err)
		}
		_ = conn.Close()
	}
}

func TestCompanyProxy(t *testing.T) {
	seen := make(chan string, 10)
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if r.Host == "203.0.113.1:22" {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nSSH-2.0\n")
			_ = conn.Close()
		}
		if r.Host == "203.0.113.1:443" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
	}))
	defer company.Close()
	f := newFixture("203.0.113.1", "203.0.113.1:22")
	f.via = &url.URL{Scheme: "http", Host: company.Listener.Addr().String(), User: url.UserPassword("me", "hunter2")}

	conn, _, err := f.dial(t.Context(), "https", "203.0.113.1", 22)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if banner, _ := bufio.NewReader(conn).ReadString('\n'); banner != "SSH-2.0\n" {
		t.Errorf("got %q through the tunnel", banner)
	}
	if got := f.send(t, "CONNECT 203.0.113.1:443 HTTP/1.1\r\n\r\n"); !strings.Contains(got, "answered 407") {
		t.Errorf("got %q", got)
	}
	f.send(t, "GET http://203.0.113.1/a HTTP/1.1\r\n\r\n")
	f.send(t, "GET http://203.0.113.2/b HTTP/1.1\r\n\r\n")
	for _, want := range []string{"CONNECT 203.0.113.1:22", "CONNECT 203.0.113.1:443", "GET http://203.0.113.1/a"} {
		if got := <-seen; got != want+" Basic bWU6aHVudGVyMg==" {
			t.Errorf("the proxy saw %q, want %q", got, want)
		}
	}
	f.send(t, "GET http://203.0.113.1/c HTTP/1.1\r\n\r\nGET http://203.0.113.2/d HTTP/1.1\r\n\r\n")
	for company.Close(); len(seen) > 0; {
		if got := <-seen; strings.Contains(got, "203.0.113.2") {
			t.Errorf("the proxy saw %q", got)
		}
	}
	port := company.Listener.Addr().(*net.TCPAddr).Port
	if !isProxy("127.0.0.1", port) || isProxy("127.0.0.1", port+1) {
		t.Error("the company's proxy is not told from other ports")
	}
}

func TestNames(t *testing.T) {
	var names Names
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, served := net.Pipe()
		go names.serveDNS(served)
		return client, nil
	}}
	for _, name := range []string{"a.example.test", "b.example.test", "a.example.test"} {
		addrs, err := resolver.LookupNetIP(t.Context(), "ip", strings.ToUpper(name)+".")
		if err != nil || len(addrs) != 1 || !slices.Equal(names.hosts(addrs[0].Unmap()), []string{name}) {
			t.Errorf("%s: got %v, %v", name, addrs, err)
		}
	}
	if addrs, err := resolver.LookupHost(t.Context(), "a.invalid."); err == nil {
		t.Errorf("a reserved name resolves to %v", addrs)
	}
	if got := names.hosts(netip.MustParseAddr("198.19.0.3")); got[0] != "198.19.0.3" {
		t.Errorf("an unused placeholder stands for %v", got)
	}
}

func TestListenTellsProgramsItsPort(t *testing.T) {
	listed, _ := echoServer(t)
	f := newFixture(listed)
	f.grants.Ports = []int{5432}
	env := map[string]string{"JAVA_TOOL_OPTIONS": "-Da=b"}
	open, hasHosts, stop, err := f.Listen(env)
	if err != nil || !hasHosts || len(open) != 2 || open[0] != 5432 {
		t.Fatalf("got %v, %v, %v", open, hasHosts, err)
	}
	defer stop()
	address := hostPort("127.0.0.1", open[1])
	for name, want := range map[string]string{
		"https_proxy": "http://" + address, "GIT_SSH_COMMAND": "-x " + address + " %h %p",
		"JAVA_TOOL_OPTIONS": fmt.Sprint("-Dhttps.proxyPort=", open[1]),
	} {
		if !strings.Contains(env[name], want) || !strings.HasPrefix(env["JAVA_TOOL_OPTIONS"], "-Da=b -") {
			t.Errorf("%s is %q", name, env[name])
		}
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "CONNECT "+listed+" HTTP/1.0\r\n\r\nGET /a HTTP/1.0\r\n\r\n")
	got, _ := bufio.NewReader(conn).ReadString('?')
	if !strings.HasPrefix(got, "HTTP/1.0 200 ") || !strings.Contains(got, "served /a") {
		t.Errorf("got %q", got)
	}
}
