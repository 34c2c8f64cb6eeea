package gate

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/sink"
)

// Wrap puts the gate in front of a handler. It is a server.ToolHandlerMiddleware.
func (g *Gate) Wrap(next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c := &Call{Gate: g}
		ctx = context.WithValue(ctx, callKey{}, c)
		if exemption(request.Params.Meta) == (exemptCall{request.Params.Name}) {
			return c.runExempt(ctx, request, next)
		}
		admitted := g.Admit(ctx, request)
		if admitted.Reply != nil {
			return admitted.Reply, nil
		}
		if admitted.Strip {
			request.Params.MultiRoundTripParams = mcp.MultiRoundTripParams{}
		}
		result, err := next(ctx, request)
		if admitted.Resume != nil && err == nil && result.NeedsInput() {
			admitted.Resume(result.RequestState)
		}
		return result, err
	}
}

// Admit screens a request that mcp-go decoded or a Go program built, and asks a person if need be.
func (g *Gate) Admit(ctx context.Context, request mcp.CallToolRequest) ApprovalResult {
	refused, waiting := g.screen(judge(request.Params, g.CurrentGuard()))
	if waiting != nil {
		return waiting.Ask(ctx, request)
	}
	return ApprovalResult{Reply: refused}
}

// A Call is what Wrap leaves in the context for the handlers behind it.
type Call struct {
	*Gate
	recorded atomic.Bool
}

type callKey struct{}

// From returns the call in ctx, or nil if it came through no gate.
func From(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// RecordShell writes the one record of a call to a tool added by [AddExemptTool]. A nil Call records nothing.
func (c *Call) RecordShell(request mcp.CallToolRequest, shell audit.Shell) {
	if c != nil {
		c.recorded.Store(true)
		arguments, _ := encode(request.GetRawArguments()) // without them the record still has the command
		audit.ShellCall(c.Audit, audit.Call{Server: c.Server, Tool: request.Params.Name, Arguments: arguments}, shell)
	}
}

// structureGuard screens only an argument that none of our tools has, so all
// it can find in their calls is arguments that cannot be inspected.
var structureGuard = sync.OnceValue(func() *sink.Guard {
	guard, _ := sink.New(sink.Config{ShellArgs: []string{"sinkguard/unused"}}) // the config is valid
	return guard
})

func (c *Call) runExempt(
	ctx context.Context, request mcp.CallToolRequest, next server.ToolHandlerFunc,
) (*mcp.CallToolResult, error) {
	// Our tools read one form of the arguments: the raw one, if there is one.
	f := judgeValue(request.Params.Name, request.GetRawArguments(), structureGuard())
	if f.Verdict == sink.DenyUninspectable {
		f = judgeValue(f.tool, request.GetRawArguments(), c.CurrentGuard()) // for its mode and its callback
	}
	if !f.Allowed {
		return c.conclude(f), nil
	}
	c.log(f)
	defer func() {
		if !c.recorded.Load() { // a later middleware answered in the tool's place
			audit.Screened(c.Audit, c.call(f), f.Decision)
		}
	}()
	return next(ctx, request)
}

// exemptKey is the key in _meta that marks an exempt tool, and a call that the
// server routed to one. Both values have types that JSON cannot produce.
const exemptKey = "sinkguard/exempt"

type (
	exemptTool bool
	exemptCall struct{ tool string }
)

// AddExemptTool adds one of sinkguard's own tools to s. Such a tool judges its text by
// the command policy and records its calls with [Call.RecordShell], so a gate checks
// only that the arguments are unambiguous.
//
// The exemption belongs to the tool's definition: a copy of it under another name has
// it, and another definition of the same name does not. A hook grants it to each call
// before any middleware runs, so middleware cannot gain it by renaming a call.
func AddExemptTool(s *server.MCPServer, tool mcp.Tool, handler server.ToolHandlerFunc) {
	tool.Meta = withMeta(tool.Meta, exemptTool(true))
	s.AddTool(tool, handler)
	Hooks(s).AddBeforeCallTool(grantExemption)
}

// Exempt returns guarded for the handlers of such tools, where a call to one passes no hook.
func Exempt(guarded server.ToolHandlerMiddleware) server.ToolHandlerMiddleware {
	return func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
		return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			request.Params.Meta = withMeta(request.Params.Meta, exemptCall{request.Params.Name})
			return guarded(next)(ctx, request)
		}
	}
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

// Hooks returns the hooks of s, which it first installs if there are none.
func Hooks(s *server.MCPServer) *server.Hooks {
	if s.GetHooks() == nil {
		server.WithHooks(new(server.Hooks))(s)
	}
	return s.GetHooks()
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
