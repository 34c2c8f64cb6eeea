//go:build unix

package proxy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	ping      = `{"jsonrpc":"2.0","id":"ping","method":"ping"}`
	stateless = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
)

// A session is a running proxy whose two peers the test plays. The upstream is a
// real process that copies its streams to and from the test.
type session struct {
	client, upstream peer
	audit            *observer.ObservedLogs
	done             chan struct{}
	err              error // of Run, once done
}

type peer struct {
	t     *testing.T
	in    *os.File
	lines *bufio.Reader
	out   *os.File
}

func start(t *testing.T, cfg proxy.Config) *session {
	t.Helper()
	t.Parallel()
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
	cfg.Command = exec.Command("sh", "-c", "cat <&3 & exec cat >&4")
	cfg.Command.ExtraFiles = []*os.File{in, out}
	_, _ = in.Fd(), out.Fd() // cat needs them blocking

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(s.done)
		s.err = proxy.Run(ctx, cfg)
	}()
	t.Cleanup(func() {
		cancel()
		_ = s.upstream.out.Close()
		<-s.done
	})
	return s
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
	p.t = t
	in, p.out = pipe()
	p.in, out = pipe()
	p.lines = bufio.NewReader(p.in)
	return p, in, out
}

func (p peer) send(line string) {
	p.t.Helper()
	_ = p.out.SetWriteDeadline(time.Now().Add(time.Minute))
	if _, err := io.WriteString(p.out, line+"\n"); err != nil {
		p.t.Fatal(err)
	}
}

func (p peer) next() string {
	p.t.Helper()
	_ = p.in.SetReadDeadline(time.Now().Add(time.Minute))
	line, err := p.lines.ReadString('\n')
	if err != nil {
		p.t.Fatalf("read %.200q: %v", line, err)
	}
	return strings.TrimSuffix(line, "\n")
}

// want fails unless the next line is exactly line.
func (p peer) want(line string) {
	p.t.Helper()
	if got := p.next(); got != line {
		p.t.Fatalf("got  %.400q\nwant %.400q", got, line)
	}
}

// wantParts returns the next line, which must be JSON and hold each of parts.
func (p peer) wantParts(parts ...string) string {
	p.t.Helper()
	line := p.next()
	for _, part := range parts {
		if !strings.Contains(line, part) || !json.Valid([]byte(line)) {
			p.t.Fatalf("want JSON with %s, got %.600s", part, line)
		}
	}
	return line
}

// answer responds to the next request, which must hold each of parts.
func (p peer) answer(outcome string, parts ...string) {
	p.t.Helper()
	var request struct{ ID json.RawMessage }
	if err := json.Unmarshal([]byte(p.wantParts(parts...)), &request); err != nil {
		p.t.Fatal(err)
	}
	p.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, request.ID, outcome))
}

// wantNothingForwarded fails if the upstream has a line that it has not read.
func (s *session) wantNothingForwarded() {
	s.client.t.Helper()
	s.client.send(ping)
	s.upstream.want(ping)
}

func call(id, tool, arguments string, more ...string) string {
	params := append([]string{fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments)}, more...)
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{%s}}`, id, strings.Join(params, ","))
}
