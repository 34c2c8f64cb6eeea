package middleware_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	clean    = `{"repo":"owner/name"}`
	injected = `{"repo":"owner/name; id"}`
)

var (
	denyAll = sink.Config{Mode: sink.Deny, ScreenAllStrArgs: true}
	warnAll = sink.Config{Mode: sink.Warn, ScreenAllStrArgs: true}
)

// rig is a guard whose logs can be read back, and a handler that counts its runs.
type rig struct {
	guard       *sink.Guard
	opts        []middleware.Option
	audit, logs *observer.ObservedLogs
	runs        atomic.Int32
}

func newRig(t testing.TB, config sink.Config) *rig {
	t.Helper()
	guard, err := sink.New(config)
	if err != nil {
		t.Fatal(err)
	}
	auditCore, audit := observer.New(zap.InfoLevel)
	logCore, logs := observer.New(zap.InfoLevel)
	return &rig{guard: guard, audit: audit, logs: logs, opts: []middleware.Option{
		middleware.WithAudit(zap.New(auditCore)),
		middleware.WithLogger(zap.New(logCore)),
		middleware.WithServerName("host"),
	}}
}

func (r *rig) protect() server.ServerOption { return middleware.Protect(r.guard, r.opts...) }

func (r *rig) handle(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	r.runs.Add(1)
	return mcp.NewToolResultText("ran"), nil
}

// expect checks how often the handler has run, and the outcome of each record.
func (r *rig) expect(t *testing.T, runs int32, outcomes ...string) {
	t.Helper()
	var got []string
	for _, entry := range r.audit.All() {
		got = append(got, fmt.Sprint(entry.ContextMap()["outcome"]))
	}
	if r.runs.Load() != runs || !slices.Equal(got, outcomes) {
		t.Errorf("handler ran %d times with records %q, want %d with %q", r.runs.Load(), got, runs, outcomes)
	}
}

// request sends one message through the server's own decoding and dispatch.
func request(ctx context.Context, t *testing.T, s *server.MCPServer, method, params string) testkit.Reply {
	t.Helper()
	message := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	wire, err := json.Marshal(s.HandleMessage(ctx, message))
	if err != nil {
		t.Fatal(err)
	}
	reply := testkit.Reply{Line: string(wire)}
	if err := json.Unmarshal(wire, &reply); err != nil {
		t.Fatal(err)
	}
	return reply
}

func toolResult(t *testing.T, reply testkit.Reply) *mcp.CallToolResult {
	t.Helper()
	var result mcp.CallToolResult
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		t.Fatalf("not a tool result: %s", reply.Line)
	}
	return &result
}

func call(ctx context.Context, t *testing.T, s *server.MCPServer, tool, arguments string) *mcp.CallToolResult {
	t.Helper()
	return toolResult(t, request(ctx, t, s, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)))
}

// session is a client session with tools of its own.
type session struct {
	server.ClientSession
	tools map[string]server.ServerTool
}

func (s *session) GetSessionTools() map[string]server.ServerTool      { return s.tools }
func (s *session) SetSessionTools(tools map[string]server.ServerTool) { s.tools = tools }

func withSessionTool(ctx context.Context, s *server.MCPServer, tool mcp.Tool,
	handler server.ToolHandlerFunc) context.Context {
	return s.WithContext(ctx, &session{
		ClientSession: server.NewInProcessSession("a", nil),
		tools:         map[string]server.ServerTool{tool.Name: {Tool: tool, Handler: handler}},
	})
}

// editing returns middleware that changes each request on its way in.
func editing(edit func(*mcp.CallToolParams)) server.ServerOption {
	return server.WithToolHandlerMiddleware(func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
		return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			edit(&request.Params)
			return next(ctx, request)
		}
	})
}
