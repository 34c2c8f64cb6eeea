// Package middleware puts a [sink.Guard] in front of the tools of an mcp-go
// server:
//
//	s := server.NewMCPServer("my-server", "1.0.0", middleware.Protect(guard))
//
// A refused call never reaches its handler. The model gets a tool result with
// isError set and text that says what to send instead; the same facts are
// under _meta["sinkguard/refusal"]. In warn mode the finding is logged and the
// call runs.
//
// The tools that package shelltool registers are judged by their command policy
// instead of the token screen. A tool of yours with the same name is screened.
package middleware

import (
	"os"

	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/sink"
)

// New returns middleware that screens each call's arguments with guard, which
// must not be nil. It reads both RawArguments and Arguments, so it also covers
// requests built in Go and changes made by earlier middleware.
//
// mcp-go runs no middleware for tools added with AddTaskTool, so New cannot
// cover those, nor resources, prompts and completions. [Protect] does.
func New(guard *sink.Guard, opts ...Option) server.ToolHandlerMiddleware {
	return newGate(guard, opts).Wrap
}

// An Option configures [New] or [Protect].
type Option struct{ apply func(*settings) }

type settings struct {
	gate.Gate
	approver             approval.Approver
	stateDir, configFile string
	maxQuestions         int
}

// WithLogger sends a warning for each finding to logger. Without it they go to
// stderr; pass zap.NewNop() to silence them.
func WithLogger(logger *zap.Logger) Option {
	return Option{func(s *settings) { s.Log = logger }}
}

// WithAudit sends a record of every call to logger, at info level: the verdict,
// and each argument's name and shape but not its value. The tools of package
// shelltool record their commands there too.
//
// Turn the logger's sampling off. zap.NewProduction samples, and drops records
// under load.
func WithAudit(logger *zap.Logger) Option {
	return Option{func(s *settings) { s.Audit = logger }}
}

// WithServerName names the server in warnings and audit records.
func WithServerName(name string) Option {
	return Option{func(s *settings) { s.Server = name }}
}

// WithApprover has approver answer every ask verdict, in place of the MCP
// client. That includes the verdicts of the tools of package shelltool, unless
// they have an approver of their own.
func WithApprover(approver approval.Approver) Option {
	return Option{func(s *settings) { s.approver = approver }}
}

// WithStateDir names the directory in which unanswered questions wait for
// "sinkguard approve". The default is $XDG_STATE_HOME/sinkguard. Keep it out of
// reach of the server's tools: whoever can write there can approve.
func WithStateDir(dir string) Option {
	return Option{func(s *settings) { s.stateDir = dir }}
}

// WithConfigFile names the config file whose state_dir was given to
// [WithStateDir], so that refusals can tell the user to pass it to "sinkguard
// approve". The file is not read.
func WithConfigFile(path string) Option {
	return Option{func(s *settings) { s.configFile = path }}
}

// WithMaxQuestions sets how many calls of one session may wait for a person.
// Further ones are refused with an approval id. Keep n below the size of a stdio
// server's worker pool: the default is 4, for mcp-go's pool of 5.
func WithMaxQuestions(n int) Option {
	return Option{func(s *settings) { s.maxQuestions = n }}
}

func newGate(guard *sink.Guard, opts []Option) *gate.Gate {
	if guard == nil {
		panic("sinkguard/middleware: the guard is nil; check the error from sink.New")
	}
	s := &settings{maxQuestions: gate.DefaultMaxOpen}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(s)
		}
	}
	if s.Log == nil {
		encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
		s.Log = zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zap.WarnLevel)).Named("sinkguard")
	}
	s.Guard, s.Prompter = func() *sink.Guard { return guard }, gate.NewPrompter(s.stateDir, s.approver)
	s.ConfigPath, s.MaxOpen = s.configFile, s.maxQuestions
	return &s.Gate
}
