// Package middleware puts a [sink.Guard] in front of the tools of an mcp-go
// server:
//
//	s := server.NewMCPServer("my-server", "1.0.0", middleware.Protect(guard))
//
// A refused call never reaches its handler. The model gets a tool result with
// isError set and text that says what to send instead; the same facts stand
// under _meta["sinkguard/refusal"]. In warn mode the finding is logged and the
// call runs.
//
// The tools that package shelltool registers are judged by their command policy
// instead of the token screen. That follows their handlers, not their names.
package middleware

import (
	"os"

	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/sink"
)

// New returns middleware that screens each call's arguments with guard, which
// must not be nil. It reads both RawArguments and Arguments, so it also covers
// requests built in Go and changes made by earlier middleware.
//
// mcp-go runs no middleware for tools added with AddTaskTool, so New cannot
// cover those. [Protect] does.
func New(guard *sink.Guard, opts ...Option) server.ToolHandlerMiddleware {
	return newGate(guard, opts).Wrap
}

// An Option configures [New] or [Protect].
type Option struct{ apply func(*gate.Gate) }

// WithLogger sends a warning for each finding to logger. Without it they go to
// stderr; pass zap.NewNop() to silence them.
func WithLogger(logger *zap.Logger) Option {
	return Option{func(g *gate.Gate) { g.Log = logger }}
}

// WithAudit sends a record of every call to logger, at info level: the verdict,
// and each argument's name and shape but not its value. The tools of package
// shelltool record their commands there too.
//
// Turn the logger's sampling off. zap.NewProduction samples, and drops records
// under load.
func WithAudit(logger *zap.Logger) Option {
	return Option{func(g *gate.Gate) { g.Audit = logger }}
}

// WithServerName names the server in warnings and audit records.
func WithServerName(name string) Option {
	return Option{func(g *gate.Gate) { g.Server = name }}
}

func newGate(guard *sink.Guard, opts []Option) *gate.Gate {
	if guard == nil {
		panic("sinkguard/middleware: the guard is nil; check the error from sink.New")
	}
	g := &gate.Gate{Guard: guard}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(g)
		}
	}
	if g.Log == nil {
		g.Log = stderrLogger()
	}
	return g
}

func stderrLogger() *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zap.WarnLevel)).Named("sinkguard")
}
