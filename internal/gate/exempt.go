package gate

import (
	"context"
	"maps"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// exemptKey is the key in _meta that marks an exempt tool, and a call that the
// server routed to one. Both values have types that JSON cannot produce.
const exemptKey = "sinkguard/exempt"

type (
	exemptTool bool
	exemptCall struct{ tool string }
)

// AddExemptTool adds one of sinkguard's own tools to s. Such a tool judges its text by
// the command policy and records its calls with [Gate.RecordShell], so a gate checks
// only that the arguments are unambiguous.
//
// The exemption belongs to the tool's definition: a copy of it under another name has
// it, and another definition of the same name does not. A hook grants it to each call
// before any middleware runs, so middleware cannot gain it by renaming a call.
func AddExemptTool(s *server.MCPServer, tool mcp.Tool, handler server.ToolHandlerFunc) {
	tool.Meta = withMeta(tool.Meta, exemptTool(true))
	s.AddTool(tool, func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if c, ok := ctx.Value(callKey{}).(*call); ok {
			c.reachedExempt.Store(true)
		}
		return handler(ctx, request)
	})
	Hooks(s).AddBeforeCallTool(grantExemption)
}

// Hooks returns the hooks of s, which it first installs if there are none.
func Hooks(s *server.MCPServer) *server.Hooks {
	if s.GetHooks() == nil {
		server.WithHooks(new(server.Hooks))(s)
	}
	return s.GetHooks()
}

func grantExemption(ctx context.Context, _ any, request *mcp.CallToolRequest) {
	params := &request.Params
	if _, granted := exemption(params.Meta).(exemptCall); granted {
		return
	}
	tool := Lookup(ctx, server.ServerFromContext(ctx), params.Name)
	if tool != nil && exemption(tool.Tool.Meta) == exemptTool(true) {
		params.Meta = withMeta(params.Meta, exemptCall{params.Name})
	}
}

// isExempt reports whether the request was granted an exemption, and still names the
// tool that it was granted for.
func isExempt(request mcp.CallToolRequest) bool {
	return exemption(request.Params.Meta) == exemptCall{request.Params.Name}
}

func exemption(meta *mcp.Meta) any {
	if meta == nil {
		return nil
	}
	return meta.AdditionalFields[exemptKey]
}

// withMeta returns a copy of meta that has mark under exemptKey.
func withMeta(meta *mcp.Meta, mark any) *mcp.Meta {
	marked := &mcp.Meta{AdditionalFields: map[string]any{}}
	if meta != nil {
		marked.ProgressToken = meta.ProgressToken
		maps.Copy(marked.AdditionalFields, meta.AdditionalFields)
	}
	marked.AdditionalFields[exemptKey] = mark
	return marked
}

// Lookup returns the tool that s runs for a call to name in the session of ctx. It is
// nil for an unknown tool and for a task tool.
func Lookup(ctx context.Context, s *server.MCPServer, name string) *server.ServerTool {
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithTools); ok {
		if tool, ok := session.GetSessionTools()[name]; ok {
			return &tool
		}
	}
	return s.GetTool(name)
}
