package hostfilter

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"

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
		maps.Copy(env, proxyEnv(broker.ProxyAddress))
	}
	return env
}

func proxyEnv(address string) map[string]string {
	env := map[string]string{}
	for name, value := range map[string]string{
		"HTTP_PROXY": "http://" + address, "HTTPS_PROXY": "http://" + address,
		"NO_PROXY": "localhost,.localhost,127.0.0.1,0.0.0.0,::1", "ALL_PROXY": "",
	} {
		env[name], env[strings.ToLower(name)] = value, value
	}
	return env
}

// serveProxy answers one request of an HTTP proxy's client, CONNECT or plain, and closes client.
func (f *Filter) serveProxy(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	limited := &io.LimitedReader{R: client, N: maxHeader}
	buffered := bufio.NewReader(limited)
	request, err := http.ReadRequest(buffered)
	if limited.N = math.MaxInt64; err != nil || request.Method != http.MethodConnect && ports[request.URL.Scheme] == "" {
		reply(client, http.StatusBadRequest, "this proxy takes CONNECT, and requests for http:// and https:// URLs")
		return
	}
	port, _ := strconv.Atoi(cmp.Or(request.URL.Port(), ports[request.URL.Scheme])) // dial refuses 0
	server, via, err := f.dial(ctx, cmp.Or(request.URL.Scheme, "https"), request.URL.Hostname(), port)
	if _, refused := errors.AsType[*RefusedError](err); refused {
		reply(client, http.StatusForbidden, err.Error())
		return
	} else if err != nil {
		reply(client, http.StatusBadGateway, err.Error())
		return
	}
	if request.Method == http.MethodConnect {
		early, _ := buffered.Peek(buffered.Buffered())
		_, _ = server.Write(early) // the relay notices a failure of either
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		broker.Relay(ctx, client, server)
		return
	}

	if request.URL.Scheme == "https" { // axios asks so
		server, via = tls.Client(server, &tls.Config{ServerName: request.URL.Hostname()}), nil
	}
	// A second request might be for another host, so the connection ends with this one.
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
			if _, err := buffered.ReadByte(); !errors.Is(err, io.EOF) {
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
