package middleware

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/sink"
)

// Protect guards all that a client sends a server to act on: tool arguments, as [New]
// does, and also resource URIs, prompt arguments, completion values and the arguments of
// tools added with AddTaskTool. Those others are refused with a JSON-RPC error. For
// resources and prompts its data holds the refusal's details; mcp-go lets the rest carry
// only the text.
//
// Task tools, completions and subscriptions have no middleware, so Protect adds a hook
// to the server's own. List it after server.WithHooks, which replaces all earlier hooks.
// If the hook is lost that way, Protect logs an error and withholds the task tools.
func Protect(guard *sink.Guard, opts ...Option) server.ServerOption {
	g := newGate(guard, opts)
	return func(s *server.MCPServer) {
		h := &hookGuard{gate: g, server: s, hooks: gate.Hooks(s)}
		h.hooks.AddOnRequestInitialization(h.screen)
		h.hooks.AddOnUnregisterSession(func(_ context.Context, session server.ClientSession) {
			g.EndSession(session.SessionID())
		})
		server.WithToolFilter(h.withholdIfUnhooked)(s)
		s.Use(g.Wrap)
		server.WithResourceHandlerMiddleware(func(next server.ResourceHandlerFunc) server.ResourceHandlerFunc {
			return guarded(g, next, rules.ResourceTool, func(r mcp.ReadResourceRequest) map[string]string {
				return map[string]string{"uri": r.Params.URI}
			})
		})(s)
		server.WithPromptHandlerMiddleware(func(next server.PromptHandlerFunc) server.PromptHandlerFunc {
			return guarded(g, next, rules.PromptTool, func(r mcp.GetPromptRequest) map[string]string {
				return r.Params.Arguments
			})
		})(s)
	}
}

// guarded puts g in front of the handler of a resource or a prompt.
func guarded[Request, Result any](
	g *gate.Gate, next func(context.Context, Request) (Result, error),
	tool string, arguments func(Request) map[string]string,
) func(context.Context, Request) (Result, error) {
	return func(ctx context.Context, request Request) (none Result, _ error) {
		call := mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: arguments(request)}}
		if err := screen(ctx, g, call); err != nil {
			return none, err
		}
		return next(ctx, request)
	}
}

// screen returns the error that refuses a request, or nil.
func screen(ctx context.Context, g *gate.Gate, request mcp.CallToolRequest) error {
	if refused := g.Admit(ctx, request).Reply; refused != nil {
		return server.NewHandlerError(gate.AsError(refused))
	}
	return nil
}

// hookGuard screens the requests for which mcp-go runs no middleware.
type hookGuard struct {
	gate     *gate.Gate
	server   *server.MCPServer
	hooks    *server.Hooks // where screen was added
	lostOnce sync.Once
}

// screen runs before each request. It is the only hook that can stop one.
func (h *hookGuard) screen(ctx context.Context, _, message any) error {
	if server.ServerFromContext(ctx) != h.server {
		return nil // the host shares its hooks among servers
	}
	raw, ok := message.(json.RawMessage)
	if !ok {
		return errors.New("sinkguard cannot screen requests with this version of mcp-go")
	}
	m, _ := jsonrpc.Parse(jsonrpc.Trim(raw))
	if call, ok, err := m.ToolCall(); ok && err == nil && !h.skipsMiddleware(ctx, call.Tool) {
		return nil // as for most requests, with nothing more to decode
	}
	var request mcp.CallToolRequest
	if call, ok, err := m.Input(); ok && m.Method != rules.ResourceTool && m.Method != rules.PromptTool {
		if err != nil {
			return fmt.Errorf("sinkguard cannot screen the request: %w", err)
		}
		request.Params = mcp.CallToolParams{Name: call.Tool, Arguments: json.RawMessage(call.Arguments)}
		return screen(ctx, h.gate, request)
	}
	// This decodes exactly as the server is about to, so what fails here it rejects too.
	isCall := json.Unmarshal(raw, &request) == nil && request.Method == string(mcp.MethodToolsCall)
	if isCall && request.Params.Task != nil && h.skipsMiddleware(ctx, request.Params.Name) {
		return screen(ctx, h.gate, request)
	}
	return nil
}

func (h *hookGuard) skipsMiddleware(ctx context.Context, tool string) bool {
	return gate.Lookup(ctx, h.server, tool) == nil
}

// withholdIfUnhooked is a tool filter. No option can remove a filter, and
// mcp-go consults filters on calls as well as on lists.
func (h *hookGuard) withholdIfUnhooked(ctx context.Context, tools []mcp.Tool) []mcp.Tool {
	if h.server.GetHooks() == h.hooks {
		return tools
	}
	h.lostOnce.Do(func() {
		h.gate.Log.Error("task tools are withheld, and completions are not screened, because server.WithHooks " +
			"replaced the hook that screens them; list middleware.Protect after server.WithHooks")
	})
	return slices.DeleteFunc(slices.Clone(tools), func(tool mcp.Tool) bool { return h.skipsMiddleware(ctx, tool.Name) })
}
