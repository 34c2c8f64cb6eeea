package testkit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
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
	stdout chan string // its lines, with room for so many that the command never waits
	stderr lockedBuffer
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
	if cmd.Env == nil {
		cmd.Env = Env(t)
	}
	stdin, err := cmd.StdinPipe()
	c := &Client{t: t, cmd: cmd, stdin: stdin, stdout: make(chan string, 1<<16), exited: make(chan struct{})}
	output, stdout := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, &c.stderr, time.Second
	check(t, err, cmd.Start())
	go func() {
		_, _ = cmd.Wait(), stdout.Close() // Wait reports the status
		close(c.exited)
	}()
	go func() {
		defer close(c.stdout)
		lines := bufio.NewReader(output)
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			c.stdout <- strings.TrimSuffix(line, "\n")
		}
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
	id := fmt.Sprintf(`"testkit-%d"`, c.lastID)
	if params == nil {
		params = struct{}{}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	check(c.t, encoder.Encode(params))
	c.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`,
		id, method, bytes.TrimSpace(encoded.Bytes())))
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

// Call calls a tool. A JSON-RPC error fails the test; a result with isError does not.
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
	return c.stderr.text.String()
}

// Close ends the command's input, as a client that leaves does, and returns its exit status.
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
	select {
	case line, ok := <-c.stdout:
		if ok {
			return line
		}
		c.t.Fatalf("waiting for %s: command ended (%v); other lines: %.300q", what, c.cmd.ProcessState, c.unread)
	case <-time.After(patience):
		c.t.Fatalf("waiting for %s: nothing after %v; other lines: %.300q", what, patience, c.unread)
	}
	return ""
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// Text joins the text parts of a tool result.
func Text(result *mcp.CallToolResult) string {
	var text strings.Builder
	for _, content := range result.Content {
		if part, ok := mcp.AsTextContent(content); ok {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

// Finding is the metadata of an argument refusal.
type Finding struct {
	Argument string `json:"argument"`
	Token    string `json:"token"`
	Verdict  string `json:"verdict"`
}

// Refused returns what the guard found. The test fails unless result is an
// argument refusal in its documented form.
func Refused(t testing.TB, result *mcp.CallToolResult) Finding {
	t.Helper()
	var got struct {
		Meta struct {
			Refusal struct {
				BlockReason string   `json:"block_reason"`
				Error       string   `json:"error"`
				FixHints    []string `json:"fix_hints"`
				Metadata    Finding  `json:"metadata"`
			} `json:"sinkguard/refusal"`
		} `json:"_meta"`
	}
	wire, err := json.Marshal(result)
	check(t, err, json.Unmarshal(wire, &got))
	refusal := got.Meta.Refusal
	if refusal.BlockReason != "tool_arg_sink" || refusal.Error == "" || len(refusal.FixHints) == 0 ||
		!result.IsError || result.StructuredContent != nil || Text(result) == "" {
		t.Fatalf("not an argument refusal: %.2000s", wire)
	}
	return refusal.Metadata
}
