package audit

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

// No call that can run exceeds these limits. They keep one huge refused call from
// rotating all others out of the log.
const (
	maxCommand = 1 << 20
	maxText    = 32 << 10
)

// Call identifies the call that a record is about.
type Call struct {
	Server    string
	Tool      string
	Arguments []byte // raw JSON, of which only the shape is recorded
}

// Screened records a call that a guard judged. Here and below, a nil logger records nothing.
func Screened(logger *zap.Logger, call Call, d sink.Decision) {
	write(logger, call, judged(d), noteOn(call, d))
}

func judged(d sink.Decision) Record {
	r := Record{Verdict: d.Verdict, Outcome: Allowed, Argument: d.Argument, Token: d.Token}
	if !d.Allowed {
		r.Outcome = Refused
	} else if d.Verdict != sink.Allow {
		r.Outcome = Warned
	}
	return r
}

// Asked records a screened call that needed approval, and how asking went. The call ran if d.Allowed is set.
func Asked(logger *zap.Logger, call Call, d sink.Decision, how, id string) {
	r := Record{Verdict: d.Verdict, Outcome: Allowed, Argument: d.Argument, Approval: how, ApprovalID: id}
	var note *Note
	if !d.Allowed {
		r.Outcome, note = Refused, noteOn(call, d)
		r.Replaces = coreOf(logger).notes.takeWarning(call, d.Argument, d.Question.Command, false)
	}
	write(logger, call, r, note)
}

// NotDelivered records a call that reached neither a guard nor a server.
func NotDelivered(logger *zap.Logger, call Call) {
	write(logger, call, Record{Verdict: sink.DenyCommand, Outcome: Undelivered}, nil)
}

// ShellCall records a call to one of sinkguard's own tools, with its command and paths.
func ShellCall(logger *zap.Logger, call Call, shell Shell) {
	shell.shorten(maxCommand, &shell.Command)
	shell.shorten(maxText, &shell.Cwd, &shell.Path, &shell.Access, &shell.Detail, &shell.Error, &shell.JobID)
	r := Record{Verdict: sink.Allow, Outcome: Allowed, Shell: &shell}
	var note *Note
	if shell.Reason != "" {
		r.Verdict, r.Outcome, note = sink.DenyCommand, Refused, &Note{Why: shell.Detail, Always: shell.Always}
	}
	if shell.Reason == "APPROVAL_REQUIRED" {
		r.Verdict = sink.AskCommand
	}
	write(logger, call, r, note)
}

func (s *Shell) shorten(limit int, texts ...*string) {
	for _, text := range texts {
		if len(*text) > limit {
			*text, s.Cut = strings.ToValidUTF8((*text)[:limit], ""), true
		}
	}
}

// ApprovedInTerminal records that "sinkguard approve" said yes to q. A command
// for another server is an argument's value, and is left out.
func ApprovedInTerminal(logger *zap.Logger, q approval.Question, id string) {
	const how = "approved in a terminal"
	r := Record{Verdict: sink.AskCommand, Outcome: Approved}
	if q.Tool != "" {
		r.Approval, r.ApprovalID = how, id
	} else {
		r.Shell = &Shell{Command: q.Command, Cwd: q.Dir, Root: q.Workspace, Approval: how, ApprovalID: id}
		r.Shell.shorten(maxCommand, &r.Shell.Command)
	}
	write(logger, Call{Server: q.Server, Tool: q.Tool}, r, nil)
}

// Kept records that "sinkguard approve --always" kept a rule under the given id.
func Kept(logger *zap.Logger, g approval.Grant, id string) {
	r := Record{Verdict: sink.AskCommand, Outcome: Approved, Approval: "always in a terminal", ApprovalID: id}
	write(logger, Call{Server: g.Server, Tool: g.Tool}, r, nil)
}

// Watched records a finding in a program that a server was about to start. The
// call, if there is one to blame, already has a record of its own. value is the text at
// fault, of which an excerpt goes in the note.
func Watched(logger *zap.Logger, server, tool string, d sink.Decision, value string, late bool) {
	r, call := judged(d), Call{Server: server, Tool: tool}
	r.Watch, r.Replaces = &Watch{Late: late}, coreOf(logger).notes.takeWarning(call, d.Argument, value, late)
	write(logger, call, r, &Note{Why: d.Detail, Excerpts: excerpt(value, d.Token), Always: GrantFor(call, d, "", true)})
}

// Reached records that a tool's argument reached a program, and did no harm.
func Reached(logger *zap.Logger, server, tool, argument, context string) {
	r := Record{Verdict: sink.Allow, Outcome: Seen, Argument: argument, Watch: &Watch{Context: context}}
	write(logger, Call{Server: server, Tool: tool}, r, nil)
}

// Dialed records a connection that was made to address, or that failed with err. needs is
// set if the filter refused it, to the rule that would allow it.
func Dialed(logger *zap.Logger, call Call, target, address string, err error, needs *approval.Grant) {
	r := Record{Verdict: sink.Allow, Outcome: Connected, Connection: &Connection{Target: target, Address: address}}
	if err != nil {
		r.Connection.Error = err.Error()
	}
	var note *Note
	if needs != nil {
		r.Verdict, r.Outcome, note = DenyAccess, Blocked, &Note{Why: r.Connection.Error, Always: needs}
	}
	write(logger, call, r, note)
}

// Denied records that a command or a confined server was refused a host, a port or a
// path. why is a sentence that names it, and always the rule that grants it, if any can.
func Denied(logger *zap.Logger, call Call, why string, always *approval.Grant) {
	write(logger, call, Record{Verdict: DenyAccess, Outcome: Blocked}, &Note{Why: why, Always: always})
}

// Notify records news about a running server's config, for "sinkguard activity".
func Notify(logger *zap.Logger, server string, verdict sink.Verdict, message string) {
	write(logger, Call{Server: server}, Record{Verdict: verdict, Outcome: Notice}, &Note{Why: message})
}

func write(logger *zap.Logger, call Call, r Record, note *Note) {
	c := coreOf(logger)
	if c.file == nil && !c.Enabled(zap.InfoLevel) {
		return
	}
	r.Version, r.Server, r.Tool = Version, call.Server, argshape.Printable([]byte(call.Tool))
	r.Unnamed, r.Watched = c.unnamed, c.watched != nil && c.watched()
	if r.Watch == nil && r.Connection == nil {
		r.Arguments = append([]argshape.Shape{}, argshape.Describe(call.Tool, call.Arguments)...) // never null
	}
	if r.Argument == "" && r.Token != "" {
		// The finding is in a name. Describe withholds those with default tokens, but knows of no extra ones.
		token := argshape.Printable([]byte(r.Token))
		for i, shape := range r.Arguments {
			if strings.Contains(shape.Name, token) || strings.HasSuffix(shape.Name, "…") {
				r.Arguments[i].Name = ""
			}
		}
	}
	if !r.Watched && r.Shell == nil {
		r.Metachars = MetacharsIn(call.Arguments, r.Arguments)
	}
	if c.notes != nil && note != nil {
		r.ID = c.notes.ID(&r, *note)
		if c.notes.save(r.ID, *note); r.Outcome == Warned && r.Watch == nil {
			c.notes.addWarning(warning{place: placeOf(call, r.Argument), id: r.ID, token: r.Token})
		}
	}
	if c.file == nil {
		logger.Info("tool call", r.fields()...)
		return
	}
	r.Time = time.Now().UTC()
	line := json.NewEncoder(c.file)
	line.SetEscapeHTML(false)
	_ = line.Encode(&r) // the file reports its own failures
}

// Metachars are the shell's characters that a guard's tokens leave out, since "pkg>=1.0" and "$5" are ordinary.
const Metachars = "<>$"

// MetacharsIn returns [Record.Metachars] for a call's arguments and their shapes.
func MetacharsIn(arguments []byte, shapes []argshape.Shape) (held map[string]string) {
	const maxSize = 16 << 10 // bounds the work that this adds to a call
	inDoubt := func(s argshape.Shape) bool {
		isScreened := len(s.Tokens) > 1 || len(s.Tokens) == 1 && s.Tokens[0] != "&" // which a URI may hold
		return s.Risks.In(quoting.Words) && !isScreened && s.Size <= maxSize
	}
	if !slices.ContainsFunc(shapes, inDoubt) {
		return nil
	}
	held = map[string]string{}
	for name, value := range jsonrpc.Members(jsonrpc.Trim(arguments)) {
		if len(shapes) == 0 {
			break
		} else if shapes[0].Name == name && inDoubt(shapes[0]) { // a name may be withheld
			held[name] = metacharsOf(value)
		}
		shapes = shapes[1:]
	}
	return held
}

// metacharsOf also finds them escaped for JSON or for a URI.
func metacharsOf(value []byte) (held string) {
	text := strings.ToLower(string(value))
	for _, c := range Metachars {
		spellings := []string{string(c), fmt.Sprintf(`\u%04x`, c), fmt.Sprintf("%%%x", c)}
		if slices.ContainsFunc(spellings, func(s string) bool { return strings.Contains(text, s) }) {
			held += string(c)
		}
	}
	return held
}

// A core carries what write needs beside a logger.
type core struct {
	zapcore.Core
	// Only a logger from [Open] has these, so a library user's logger leaves no note.
	file  io.Writer
	notes *Notes

	unnamed bool
	watched func() bool // may be nil
}

func (c core) With(fields []zapcore.Field) zapcore.Core {
	c.Core = c.Core.With(fields)
	return c
}

func coreOf(logger *zap.Logger) core {
	if logger == nil {
		return core{Core: zapcore.NewNopCore()}
	} else if c, ok := logger.Core().(core); ok {
		return c
	}
	return core{Core: logger.Core()}
}

// Unnamed returns a logger for the calls to a server that the user gave no name. logger is from [Open].
func Unnamed(logger *zap.Logger) *zap.Logger {
	c := coreOf(logger)
	c.unnamed = true
	return zap.New(c)
}

// UnderWatch returns a logger whose records are marked as watched while sees reports that the
// watch sees what their server starts.
func UnderWatch(logger *zap.Logger, sees func() bool) *zap.Logger {
	c := coreOf(logger)
	c.watched = sees
	return logger.WithOptions(zap.WrapCore(func(zapcore.Core) zapcore.Core { return c }))
}

// HasActivity reports whether "sinkguard activity" can show what logger records.
func HasActivity(logger *zap.Logger) bool { return coreOf(logger).notes != nil }

// Generation changes when logger goes on to another file, after which its earlier records may be dropped.
func Generation(logger *zap.Logger) int64 {
	if file, ok := coreOf(logger).file.(*logFile); ok {
		return file.files.Load()
	}
	return 0
}
