package middleware

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/sink"
)

// Protect guards every tool of a server. It installs the middleware of [New],
// and a hook for the tools added with AddTaskTool, which skip middleware. A
// refused call to one of those starts no task, and is answered with a JSON-RPC
// error that holds the refusal's text.
//
// Protect adds its hook to the server's own. List it after server.WithHooks,
// which replaces all earlier hooks. If the hook is lost that way, Protect logs
// an error and withholds the task tools rather than let them run unscreened.
func Protect(guard *sink.Guard, opts ...Option) server.ServerOption {
	g := newGate(guard, opts)
	return func(s *server.MCPServer) {
		tasks := &taskGuard{gate: g, server: s, hooks: gate.Hooks(s)}
		tasks.hooks.AddOnRequestInitialization(tasks.screen)
		tasks.hooks.AddOnUnregisterSession(func(_ context.Context, session server.ClientSession) {
			g.EndSession(session.SessionID())
		})
		server.WithToolFilter(tasks.withholdIfUnhooked)(s)
		s.Use(g.Wrap)
	}
}

// taskGuard screens the calls that mcp-go hands straight to a task handler.
type taskGuard struct {
	gate     *gate.Gate
	server   *server.MCPServer
	hooks    *server.Hooks // where screen was added
	lostOnce sync.Once
}

// screen runs before each request. It is the only hook that can stop one.
func (t *taskGuard) screen(ctx context.Context, _, message any) error {
	if server.ServerFromContext(ctx) != t.server {
		return nil // the host shares its hooks among servers
	}
	raw, ok := message.(json.RawMessage)
	if !ok {
		return errors.New("sinkguard cannot screen requests with this version of mcp-go")
	}
	request, ok := taskCall(raw)
	if !ok || !t.skipsMiddleware(ctx, request.Params.Name) {
		return nil
	}
	refused, waiting := t.gate.ScreenRequest(request)
	if waiting != nil {
		refused = waiting.Ask(ctx, request).Reply
	}
	if refused != nil {
		return errors.New(mcp.GetTextFromContent(refused.Content[0]))
	}
	return nil
}

// taskCall decodes a tools/call that asks for a task, exactly as the server is
// about to. What does not decode here, the server rejects too.
func taskCall(message []byte) (request mcp.CallToolRequest, ok bool) {
	if json.Unmarshal(message, &request) != nil {
		return request, false
	}
	return request, request.Method == string(mcp.MethodToolsCall) && request.Params.Task != nil
}

func (t *taskGuard) skipsMiddleware(ctx context.Context, tool string) bool {
	return gate.Lookup(ctx, t.server, tool) == nil
}

// withholdIfUnhooked is a tool filter. No option can remove a filter, and
// mcp-go consults filters on calls as well as on lists.
func (t *taskGuard) withholdIfUnhooked(ctx context.Context, tools []mcp.Tool) []mcp.Tool {
	if t.server.GetHooks() == t.hooks {
		return tools
	}
	return slices.DeleteFunc(slices.Clone(tools), func(tool mcp.Tool) bool {
		if !t.skipsMiddleware(ctx, tool.Name) {
			return false
		}
		t.lostOnce.Do(func() {
			t.gate.Log.Error("task tools are withheld because server.WithHooks replaced the hook that screens them; "+
				"list middleware.Protect after server.WithHooks", zap.String("tool", tool.Name))
		})
		return true
	})
}
