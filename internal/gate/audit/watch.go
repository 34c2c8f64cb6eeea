package audit

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/sink"
)

// The values of [Watch.Context] that are not quoting contexts.
const (
	Escaped = "escaped" // the server escapes the value in a way that no context describes
	Operand = "operand" // the value was a whole word, which a leading dash would make an option
	Command = "command" // the value was a whole command of the script
	// Program has no argument: the tool started a program. It is left out once
	// another record of the tool shows as much.
	Program = "program"
)

// Watch is what the watch saw when a server started a program.
type Watch struct {
	// Context is how the argument stood in the script, for the outcome [Seen]: a
	// name from quoted_args, "other" for a place such as a here-document, or one of the constants above.
	Context string `json:"context,omitempty"`
	// Late is set if the client was no longer waiting for the call.
	Late bool `json:"late,omitempty"`
}

// UnderWatch returns a logger whose records are marked as watched while sees reports that the
// watch sees what their server starts.
func UnderWatch(logger *zap.Logger, sees func() bool) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return watchedCore{core, core.With([]zap.Field{zap.Bool("watched", true)}), sees}
	}))
}

type watchedCore struct {
	zapcore.Core
	marked zapcore.Core
	sees   func() bool
}

func (c watchedCore) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.sees() {
		return c.marked.Check(e, checked)
	}
	return c.Core.Check(e, checked)
}

// Watched records a finding in a program that a server was about to start. The
// call, if there is one to blame, already has a record of its own. value is the text at
// fault, of which an excerpt goes in the note.
func Watched(logger *zap.Logger, server, tool string, d sink.Decision, value string, late bool) {
	r := Record{Verdict: d.Verdict, Outcome: Refused, Argument: d.Argument, Token: d.Token, Watch: &Watch{Late: late}}
	if d.Allowed {
		r.Outcome = Warned
	}
	call := Call{Server: server, Tool: tool}
	r.note = &Note{Why: d.Detail, Excerpts: excerpt(value, d.Token), Always: GrantFor(call, d, "", true)}
	write(logger, call, r)
}

// Reached records that a tool's argument reached a program, and did no harm.
func Reached(logger *zap.Logger, server, tool, argument, context string) {
	write(logger, Call{Server: server, Tool: tool},
		Record{Verdict: sink.Allow, Outcome: Seen, Argument: argument, Watch: &Watch{Context: context}})
}
