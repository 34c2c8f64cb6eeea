package gate

import (
	"context"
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
		if !isExempt(request) {
			switch refused, waiting := g.ScreenRequest(request); {
			case refused != nil:
				return refused, nil
			case waiting != nil:
				return waiting.run(ctx, request, next)
			}
			return next(ctx, request)
		}

		f := judge(request.Params, g.checkStructure)
		if !f.Allowed {
			return g.conclude(f), nil
		}
		g.warn(f)
		defer func() {
			if !c.reachedExempt.Load() { // a later middleware answered in its place
				g.record(f)
			}
		}()
		return next(g.Prompter.Attach(ctx), request)
	}
}

// call is what Wrap leaves in the context for the handlers behind it.
type call struct {
	gate          *Gate
	reachedExempt atomic.Bool
}

type callKey struct{}

// From returns the gate that the call in ctx came through, or nil.
func From(ctx context.Context) *Gate {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c.gate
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
	return g.CurrentGuard().Check(tool, arguments) // for its mode and its callback
}
