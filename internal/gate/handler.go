package gate

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/sink"
)

// Wrap puts the gate in front of a handler. It is a server.ToolHandlerMiddleware.
func (g *Gate) Wrap(next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c := &call{gate: g}
		ctx = context.WithValue(ctx, callKey{}, c)
		if !leadsToOwn(ctx, request.Params.Name, next) {
			switch refused, held := g.ScreenRequest(request); {
			case refused != nil:
				return refused, nil
			case held != nil:
				return held.run(ctx, request, next)
			}
			return next(ctx, request)
		}

		f := judge(request.Params, g.checkStructure)
		if !f.Allowed {
			return g.settle(f), nil
		}
		g.warn(f)
		defer func() {
			if !c.reachedOwn.Load() { // a later middleware answered in its place
				g.record(f)
			}
		}()
		return next(g.Desk.Attach(ctx), request)
	}
}

// call is what Wrap leaves in the context for the handlers behind it.
type call struct {
	gate       *Gate
	reachedOwn atomic.Bool
}

type callKey struct{}

// From returns the gate that the call in ctx came through, or nil.
func From(ctx context.Context) *Gate {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c.gate
	}
	return nil
}

// Own marks a handler as one of sinkguard's own tools, which judges its text by
// the command policy and records the call with [Gate.RecordOwn]. A gate only
// checks that the arguments of such a call can be read in just one way.
//
// The mark is on the returned function, under whatever name it is registered.
// A function that wraps it is screened like any other.
func Own(handler server.ToolHandlerFunc) server.ToolHandlerFunc {
	return own{handler}.call
}

type own struct{ handler server.ToolHandlerFunc }

func (o own) call(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		c.reachedOwn.Store(true)
	}
	return o.handler(ctx, request)
}

// ownCode identifies what Own returns: all values of one method share their
// code, and no other package can make a value of this one.
var ownCode = code(own{}.call)

func code(handler server.ToolHandlerFunc) uintptr {
	return reflect.ValueOf(handler).Pointer()
}

// leadsToOwn reports whether next is one of our handlers, or middleware in
// front of one. Middleware hides what it wraps, so in that case the server is
// asked which handler it chose.
func leadsToOwn(ctx context.Context, tool string, next server.ToolHandlerFunc) bool {
	if code(next) == ownCode {
		return true
	}
	s := server.ServerFromContext(ctx)
	if s == nil || code(Handler(ctx, s, tool)) != ownCode {
		return false
	}
	// An earlier middleware may have renamed a call that is bound for another tool.
	for _, other := range s.ListTools() {
		if code(other.Handler) == code(next) {
			return false
		}
	}
	for _, other := range sessionTools(ctx) {
		if code(other.Handler) == code(next) {
			return false
		}
	}
	return true
}

// Handler returns the handler that s runs, behind its middleware, for a call to
// tool in the session of ctx. It is nil for an unknown tool and for a task tool.
func Handler(ctx context.Context, s *server.MCPServer, tool string) server.ToolHandlerFunc {
	if found, ok := sessionTools(ctx)[tool]; ok {
		return found.Handler
	}
	if found := s.GetTool(tool); found != nil {
		return found.Handler
	}
	return nil
}

func sessionTools(ctx context.Context) map[string]server.ServerTool {
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithTools); ok {
		return session.GetSessionTools()
	}
	return nil
}

// structureGuard screens only an argument that none of our tools has, so all
// it can find in their calls is arguments that cannot be inspected.
var structureGuard = sync.OnceValue(func() *sink.Guard {
	guard, err := sink.New(sink.Config{ShellArgs: []string{"sinkguard/unused"}})
	if err != nil {
		panic(err) // the config is a constant
	}
	return guard
})

// checkStructure is the guard's check without its screening of text.
func (g *Gate) checkStructure(tool string, arguments []byte) sink.Decision {
	if structureGuard().Check(tool, arguments).Verdict != sink.DenyUninspectable {
		return sink.Decision{Allowed: true, Verdict: sink.Allow}
	}
	return g.Guard.Check(tool, arguments) // for its mode and its callback
}
