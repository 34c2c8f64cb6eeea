package hostfilter

import (
	"context"
	"errors"
	"maps"
	"net"
	"time"
)

// Listen serves the HTTP proxy on a new port of the machine's loopback, for a sandbox that has no
// broker. It adds to env the variables that send programs there. stop also ends the connections.
func (f *Filter) Listen(env map[string]string) (port int, stop func(), err error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for {
			client, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors
				time.Sleep(50 * time.Millisecond)
				continue
			}
			go func() {
				defer context.AfterFunc(ctx, func() { _ = client.Close() })()
				f.serveProxy(ctx, client)
			}()
		}
	}()
	maps.Copy(env, proxyEnv(listener.Addr().String()))
	env["NODE_USE_ENV_PROXY"] = "1" // or Node's fetch would ignore the others
	return listener.Addr().(*net.TCPAddr).Port, func() {
		cancel()
		_ = listener.Close()
	}, nil
}
