//go:build unix

package proxy_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/internal/testkit/wiretest"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	ping      = `{"jsonrpc":"2.0","id":"ping","method":"ping"}`
	stateless = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{}}`
)

// A session is a running proxy whose two peers the test plays. The upstream is a
// real process that copies its streams to and from the test.
type session struct {
	client, upstream peer
	audit            *observer.ObservedLogs
	done             chan struct{}
	err              error // of Run, once done
}

type peer = wiretest.Peer

var call, request, notice, result = wiretest.Call, wiretest.Request, wiretest.Notice, wiretest.Result

// start runs a proxy for a parallel test.
func start(t *testing.T, cfg proxy.Config) *session {
	t.Helper()
	t.Parallel()
	return launch(t, cfg)
}

func launch(t *testing.T, cfg proxy.Config) *session {
	t.Helper()
	var err error
	if cfg.Guard == nil {
		if cfg.Guard, err = sink.New(sink.Config{ScreenAllStrArgs: true}); err != nil {
			t.Fatal(err)
		}
	}
	s := &session{done: make(chan struct{})}
	core, records := observer.New(zap.DebugLevel)
	s.audit = records
	cfg.Audit, cfg.Stderr = zap.New(core), io.Discard
	s.client, cfg.Stdin, cfg.Stdout = connect(t)
	var in, out *os.File
	s.upstream, in, out = connect(t)
	cfg.Command = bridge(in, out)

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(s.done)
		s.err = proxy.Run(ctx, cfg)
	}()
	t.Cleanup(func() {
		cancel()
		_ = s.upstream.Out.Close()
		<-s.done
	})
	return s
}

// bridge returns a server that says what it reads from in, and copies its input to out.
func bridge(in, out *os.File) *exec.Cmd {
	cmd := exec.Command("sh", "-c", "cat <&3 & exec cat >&4")
	cmd.ExtraFiles = []*os.File{in, out}
	_, _ = in.Fd(), out.Fd() // cat needs them blocking
	return cmd
}

// connect returns a peer and the far ends of its pipes.
func connect(t *testing.T) (p peer, in, out *os.File) {
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = r.Close(), w.Close() })
		return r, w
	}
	in, sent := pipe()
	received, out := pipe()
	return wiretest.NewPeer(t, received, sent), in, out
}

// wantNothingForwarded fails if the upstream has a line that it has not read.
func (s *session) wantNothingForwarded() {
	s.client.T.Helper()
	s.client.Send(ping)
	s.upstream.Want(ping)
}
