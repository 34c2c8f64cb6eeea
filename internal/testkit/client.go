package testkit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// patience bounds every wait. It detects a hang; it does not measure speed.
const patience = 30 * time.Second

// Client speaks JSON-RPC to a command's stdio as raw lines, so that a test
// decides every byte sent and sees every byte received. Use it from the test's
// goroutine only.
type Client struct {
	t      testing.TB
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout stream
	stderr stream
	exited chan struct{}
	unread []string // lines that Await passed over
	lastID int
}

// Reply is a JSON-RPC response.
type Reply struct {
	Line   string          `json:"-"` // as received, without its newline
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Code    int             `json:"code"`
		Message string          `json:"message"`
		Data    json.RawMessage `json:"data"`
	} `json:"error"`
}

// Start runs cmd until the test ends. Where cmd has no Env it gets that of
// [Env]. A failed test logs the command's stderr.
func Start(t testing.TB, cmd *exec.Cmd) *Client {
	t.Helper()
	c := &Client{t: t, cmd: cmd, exited: make(chan struct{})}
	c.stdout.grew = make(chan struct{}, 1)
	if cmd.Env == nil {
		cmd.Env = Env(t)
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &c.stdout, &c.stderr, time.Second
	var err error
	if c.stdin, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Wait reports the status
		close(c.exited)
	}()
	t.Cleanup(func() {
		_ = c.stdin.Close()
		select {
		case <-c.exited:
		case <-time.After(5 * time.Second):
			_ = cmd.Process.Kill()
			<-c.exited
		}
		if t.Failed() {
			t.Logf("stderr of %s:\n%.8000s", cmd.Path, c.Stderr())
		}
	})
	return c
}

// Send writes line and a newline.
func (c *Client) Send(line string) {
	c.t.Helper()
	if _, err := fmt.Fprintln(c.stdin, line); err != nil {
		c.t.Fatalf("send %.200s: %v", line, err)
	}
}

// Next returns the next line that no earlier call returned, without its newline.
func (c *Client) Next() string {
	c.t.Helper()
	if len(c.unread) == 0 {
		return c.receive("a line")
	}
	line := c.unread[0]
	c.unread = c.unread[1:]
	return line
}

// Await returns the response whose id is the given JSON text, such as `7`,
// `"a"` or `null`. Other lines are kept for later calls.
func (c *Client) Await(id string) Reply {
	c.t.Helper()
	for i := 0; ; i++ {
		if i == len(c.unread) {
			c.unread = append(c.unread, c.receive("the reply to id "+id))
		}
		reply := Reply{Line: c.unread[i]}
		if json.Unmarshal([]byte(reply.Line), &reply) == nil && reply.Method == "" && string(reply.ID) == id {
			c.unread = slices.Delete(c.unread, i, i+1)
			return reply
		}
	}
}

// Request sends a request under a fresh id and returns the response. Pass a
// json.RawMessage as params to control their spelling.
func (c *Client) Request(method string, params any) Reply {
	c.t.Helper()
	c.lastID++
	id := strconv.Quote("testkit-" + strconv.Itoa(c.lastID))
	if params == nil {
		params = struct{}{}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(params); err != nil {
		c.t.Fatal(err)
	}
	c.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, bytes.TrimSpace(encoded.Bytes())))
	return c.Await(id)
}

// Initialize performs the handshake of protocol revision 2025-06-18.
func (c *Client) Initialize() Reply {
	c.t.Helper()
	reply := c.Request("initialize", json.RawMessage(
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"testkit","version":"1"}}`))
	if reply.Error != nil {
		c.t.Fatalf("initialize: %s", reply.Line)
	}
	c.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return reply
}

// Call calls a tool. A JSON-RPC error fails the test; a result with isError
// does not.
func (c *Client) Call(tool string, arguments any) *mcp.CallToolResult {
	c.t.Helper()
	reply := c.Request("tools/call", mcp.CallToolParams{Name: tool, Arguments: arguments})
	var result mcp.CallToolResult
	if reply.Error != nil || json.Unmarshal(reply.Result, &result) != nil {
		c.t.Fatalf("call %s: not a tool result: %.2000s", tool, reply.Line)
	}
	return &result
}

// Stderr returns what the command has written to stderr so far.
func (c *Client) Stderr() string {
	c.stderr.mu.Lock()
	defer c.stderr.mu.Unlock()
	return c.stderr.buf.String()
}

// Close ends the command's input, as a client that leaves does, and returns
// its exit status.
func (c *Client) Close() int {
	c.t.Helper()
	_ = c.stdin.Close() // already closed if the command has exited
	return c.Wait()
}

// Wait returns the command's exit status, or -1 if a signal ended it.
func (c *Client) Wait() int {
	c.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(patience):
		c.t.Fatalf("%s still runs after %v", c.cmd.Path, patience)
	}
	return c.cmd.ProcessState.ExitCode()
}

func (c *Client) receive(what string) string {
	c.t.Helper()
	timeout := time.After(patience)
	for exited := false; ; {
		if line, ok := c.stdout.line(); ok {
			return line
		}
		if exited {
			c.t.Fatalf("waiting for %s: command ended (%v); other lines: %.300q", what, c.cmd.ProcessState, c.unread)
		}
		select {
		case <-c.stdout.grew:
		case <-c.exited:
			exited = true
		case <-timeout:
			c.t.Fatalf("waiting for %s: nothing after %v; other lines: %.300q", what, patience, c.unread)
		}
	}
}

// stream collects a command's output without ever making the command wait.
type stream struct {
	mu      sync.Mutex
	buf     bytes.Buffer
	scanned int // leading bytes of buf known to hold no newline
	grew    chan struct{}
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.grew <- struct{}{}:
	default:
	}
	return s.buf.Write(p)
}

func (s *stream) line() (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := bytes.IndexByte(s.buf.Bytes()[s.scanned:], '\n')
	if i < 0 {
		s.scanned = s.buf.Len()
		return "", false
	}
	line := s.buf.Next(s.scanned + i + 1)
	s.scanned = 0
	return string(line[:len(line)-1]), true
}
