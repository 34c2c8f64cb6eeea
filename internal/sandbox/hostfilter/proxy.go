package hostfilter

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

const maxHeader = 1 << 20

var ports = map[string]string{"http": "80", "https": "443"}

// Env returns the variables that send a sandbox's programs to the filter. RES_OPTIONS makes
// the C library query [Names] over TCP, and try a name before any search domain. With proxy,
// programs that honour HTTP_PROXY use that instead, except for servers on loopback.
func Env(proxy bool) map[string]string {
	env := map[string]string{"RES_OPTIONS": "use-vc ndots:0"}
	if proxy {
		setProxy(env, broker.ProxyAddress)
	}
	return env
}

func setProxy(env map[string]string, address string) {
	for name, value := range map[string]string{
		"HTTP_PROXY": "http://" + address, "HTTPS_PROXY": "http://" + address,
		"NO_PROXY": "localhost,.localhost,127.0.0.1,0.0.0.0,::1", "ALL_PROXY": "",
	} {
		env[name], env[strings.ToLower(name)] = value, value
	}
}

// javaOptions name the proxy's port to Java and Maven. Seatbelt's localhost leaves out the
// mapped addresses that Java would use for IPv4.
const javaOptions = " -Djava.net.preferIPv4Stack=true -Daether.connector.http.useSystemProperties=true" +
	" -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%d -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%[1]d"

// Listen serves the HTTP proxy on a new port of the machine's loopback, for a sandbox that has no
// broker, and adds to env the variables that send programs there. It returns the ports that the
// sandbox must leave open, and whether there are hosts to reach. stop also ends the connections.
func (f *Filter) Listen(env map[string]string) (open []int, hasHosts bool, stop func(), err error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, false, nil, fmt.Errorf("start the host filter: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for ctx.Err() == nil {
			client, err := listener.Accept()
			if err != nil { // stopped, or out of descriptors
				time.Sleep(50 * time.Millisecond)
				continue
			}
			go func() {
				defer context.AfterFunc(ctx, func() { _ = client.Close() })()
				f.serveProxy(ctx, client)
			}()
		}
	}()
	address, grants := listener.Addr().(*net.TCPAddr), f.Grants()
	setProxy(env, address.String())
	env["NODE_USE_ENV_PROXY"] = "1" // or Node's fetch would ignore the others
	env["JAVA_TOOL_OPTIONS"] += fmt.Sprintf(javaOptions, address.Port)
	env["GIT_SSH_COMMAND"] = cmp.Or(env["GIT_SSH_COMMAND"], "ssh") +
		" -o ControlPath=none -o 'ProxyCommand=/usr/bin/nc -X connect -x " + address.String() + " %h %p'"
	return append(grants.Ports, address.Port), len(grants.Hosts) > 0, func() {
		cancel()
		_ = listener.Close()
	}, nil
}

// serveProxy answers one request of an HTTP proxy's client, CONNECT or plain, and closes client.
func (f *Filter) serveProxy(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	limited := &io.LimitedReader{R: client, N: maxHeader}
	buffered := bufio.NewReader(limited)
	request, err := http.ReadRequest(buffered)
	limited.N = math.MaxInt64
	if err != nil || request.Method != http.MethodConnect && ports[request.URL.Scheme] == "" {
		reply(client, http.StatusBadRequest, "this proxy takes CONNECT, and requests for http:// and https:// URLs")
		return
	}
	port, _ := strconv.Atoi(cmp.Or(request.URL.Port(), ports[request.URL.Scheme])) // dial refuses 0
	server, via, err := f.dial(ctx, cmp.Or(request.URL.Scheme, "https"), request.URL.Hostname(), port)
	switch _, refused := errors.AsType[*refusal](err); {
	case refused:
		reply(client, http.StatusForbidden, err.Error())
	case err != nil:
		reply(client, http.StatusBadGateway, err.Error())
	case request.Method == http.MethodConnect:
		early, _ := buffered.Peek(buffered.Buffered())
		_, _ = server.Write(early)                               // the relay notices a failure of either
		_, _ = io.WriteString(client, "HTTP/1.0 200 OK\r\n\r\n") // macOS's nc takes no other version
		broker.Relay(ctx, client, server)
	case request.URL.Scheme == "https": // axios asks so
		server = tls.Client(server, &tls.Config{ServerName: request.URL.Hostname()})
		forward(ctx, request, buffered, client, server, nil)
	default:
		forward(ctx, request, buffered, client, server, via)
	}
}

// forward passes on one request and its reply. What the client sends next is in rest. That
// might be for another host, so it ends the connection.
func forward(ctx context.Context, request *http.Request, rest *bufio.Reader, client, server net.Conn, via *url.URL) {
	defer func() { _ = server.Close() }()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization"} {
		request.Header.Del(name)
	}
	request.Close, request.Header["User-Agent"] = true, []string{request.UserAgent()} // Go would add its own
	write := request.Write
	if via != nil {
		authorize(request, via)
		write = request.WriteProxy
	}
	go func() {
		if write(server) == nil {
			if _, err := rest.ReadByte(); !errors.Is(err, io.EOF) {
				_ = server.Close()
			}
		}
	}()
	_, _ = io.Copy(client, server)
}

func reply(client io.Writer, status int, message string) {
	message = "sinkguard: " + message + "\n"
	const format = "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
	_, _ = fmt.Fprintf(client, format, status, http.StatusText(status), len(message), message)
}
