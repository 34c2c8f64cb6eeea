// Package wiretest lets a test play a client or a server, line by line.
package wiretest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

// patience detects a hang; it does not measure speed.
const patience = time.Minute

// A Stream is an end of an [os.Pipe] or of a [net.Pipe].
type Stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// A Peer is one side of a conversation. Its methods fail the test, so call them
// from the test's goroutine.
type Peer struct {
	T       *testing.T
	In, Out Stream
	lines   *bufio.Reader
}

// NewPeer returns a Peer that reads in and writes out.
func NewPeer(t *testing.T, in, out Stream) Peer { return Peer{t, in, out, bufio.NewReader(in)} }

// Send writes line and a line end.
func (p Peer) Send(line string) {
	p.T.Helper()
	_ = p.Out.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(p.Out, line+"\n"); err != nil {
		p.T.Fatal(err)
	}
}

// Next returns the next line, without its end.
func (p Peer) Next() string {
	p.T.Helper()
	_ = p.In.SetDeadline(time.Now().Add(patience))
	line, err := p.lines.ReadString('\n')
	if err != nil {
		p.T.Fatalf("read %.200q: %v", line, err)
	}
	return strings.TrimSuffix(line, "\n")
}

// Want fails unless the next line is exactly line.
func (p Peer) Want(line string) {
	p.T.Helper()
	if got := p.Next(); got != line {
		p.T.Fatalf("got  %.400q\nwant %.400q", got, line)
	}
}

// WantParts returns the next line, which must be JSON and hold each of parts.
func (p Peer) WantParts(parts ...string) string {
	p.T.Helper()
	line := p.Next()
	for _, part := range parts {
		if !strings.Contains(line, part) || !json.Valid([]byte(line)) {
			p.T.Fatalf("want JSON with %s, got %.600s", part, line)
		}
	}
	return line
}

// WantID is WantParts, but returns the line's id as it is written.
func (p Peer) WantID(parts ...string) string {
	p.T.Helper()
	var m struct{ ID json.RawMessage }
	if err := json.Unmarshal([]byte(p.WantParts(parts...)), &m); err != nil {
		p.T.Fatal(err)
	}
	return string(m.ID)
}

// Answer responds to the next request, which must hold each of parts. outcome is
// the response's result or error member.
func (p Peer) Answer(outcome string, parts ...string) {
	p.T.Helper()
	p.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, p.WantID(parts...), outcome))
}

// Request returns a request. id and params are JSON.
func Request(id, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

// Call returns a tools/call, with more members in its parameters.
func Call(id, tool, arguments string, more ...string) string {
	params := append([]string{fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments)}, more...)
	return Request(id, "tools/call", "{"+strings.Join(params, ",")+"}")
}

// Notice returns the notification whose method is "notifications/" and name.
func Notice(name, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/%s","params":%s}`, name, params)
}

// Result returns a successful response.
func Result(id, body string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, body)
}
