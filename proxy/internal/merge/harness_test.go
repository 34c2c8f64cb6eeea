package merge_test

import (
	"context"
	"io"
	"net"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/internal/testkit/wiretest"
	"github.com/sinkguard/sinkguard/proxy/internal/merge"
)

// These tests run in a synctest bubble, where time passes only when all are waiting.

const (
	allCapabilities = `{"tools":{},"prompts":{},"resources":{"subscribe":true},"logging":{}}`
	notFound        = `"error":{"code":-32601,"message":"no such method"}`
	stateless       = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
)

type peer = wiretest.Peer

var call, request, notification, result = wiretest.Call, wiretest.Request, wiretest.Notice, wiretest.Result

// A merged is a Run whose peers the test plays. Closing a server's Out stops it.
type merged struct {
	client peer
	starts map[string]chan peer // receives each run of a server
	log    *observer.ObservedLogs
}

func start(t *testing.T, names ...string) *merged {
	core, log := observer.New(zap.DebugLevel)
	near, far := net.Pipe()
	m := &merged{client: wiretest.NewPeer(t, near, near), starts: map[string]chan peer{}, log: log}
	cfg := merge.Config{In: far, Out: far, Log: zap.New(core), Audit: zap.NewNop()}
	for _, name := range names {
		starts := make(chan peer, 100)
		m.starts[name] = starts
		serve := func(ctx context.Context, in io.Reader, out io.Writer) error {
			near, far := net.Pipe()
			context.AfterFunc(ctx, func() { _ = far.Close() })
			starts <- wiretest.NewPeer(t, near, near)
			go func() { _, _ = io.Copy(far, in) }()
			_, _ = io.Copy(out, far)
			return nil
		}
		cfg.Servers = append(cfg.Servers, merge.Server{Name: name, Serve: serve})
	}
	done := make(chan error)
	go func() { done <- merge.Run(t.Context(), cfg) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
		_ = near.Close()
	})
	return m
}

func (m *merged) initParams() {
	m.client.Send(request("0", "initialize",
		`{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{},"x":1.0},"clientInfo":{"name":"c"}}`))
	m.client.Send(notification("initialized", "{}"))
}

// initResult answers the initialize of a server's next run.
func (m *merged) initResult(name string) peer {
	p := <-m.starts[name]
	p.Answer(`"result":{"protocolVersion":"2025-03-26","instructions":"Be kind to `+name+
		`.","capabilities":`+allCapabilities+`}`, `"x":1.0`, "2025-06-18")
	return p
}

// open completes the handshake with two servers.
func (m *merged) open(first, second string) (a, b peer) {
	m.initParams()
	a, b = m.initResult(first), m.initResult(second)
	m.client.WantParts(`"protocolVersion":"2025-06-18"`, `"resources":{"listChanged":true,"subscribe":true}`,
		"Be kind to "+first, "Be kind to "+second)
	a.WantParts("notifications/initialized")
	b.WantParts("notifications/initialized")
	return a, b
}

func startTwo(t *testing.T) (m *merged, a, b peer) {
	m = start(t, "a", "b")
	a, b = m.open("a", "b")
	return m, a, b
}
