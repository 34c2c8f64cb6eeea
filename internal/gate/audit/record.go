// Package audit writes one record for each tool call, through zap, to a log of
// bounded size, and reads the records back.
//
// A screened call is recorded by the names and shapes of its arguments, never
// their values. Only calls to sinkguard's own tools keep their command and paths.
package audit

import (
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

// Version is the version of the record format. Adding a field does not change it.
const Version = 1

// Outcome says how a call ended.
type Outcome string

// The outcomes.
const (
	Allowed Outcome = "allowed" // nothing was found
	Warned  Outcome = "warned"  // it had a finding and ran, in warn mode
	Refused Outcome = "refused" // it did not run
	// Undelivered is for a call that no guard saw: its server or tool was unknown, or not running.
	Undelivered Outcome = "undelivered"
	// Approved is not a call's outcome: "sinkguard approve" lets a later call run.
	Approved Outcome = "approved"
	// Seen is not one either: an argument reached a watched shell, and stayed data.
	Seen Outcome = "seen"
	// Blocked is for something that a running command or server was refused: see [Denied].
	Blocked Outcome = "blocked"
	// Connected is for a connection that the host filter allowed: see [Dialed].
	Connected Outcome = "connected"
	// Notice is for news about the config: see [Notify].
	Notice Outcome = "notice"
)

// Record is one line of the log, which decodes into it with encoding/json.
type Record struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"` // written by the logger
	Server  string    `json:"server"`
	Tool    string    `json:"tool"`
	// Unnamed is set, by a logger from [Unnamed], if Server is only a program's name.
	Unnamed bool `json:"unnamed,omitempty"`
	// Watched is set, by a logger from [UnderWatch], if the watch could see what the server started.
	Watched bool `json:"watched,omitempty"`

	// ID is shared by a finding and its repeats, and names their [Note].
	ID       string       `json:"id,omitempty"`
	Verdict  sink.Verdict `json:"verdict"`
	Outcome  Outcome      `json:"outcome"`
	Argument string       `json:"argument,omitempty"` // the path to the finding
	Token    string       `json:"token,omitempty"`

	// For a command that another server runs. See [Shell] for our own tools.
	Approval   string `json:"approval,omitempty"`
	ApprovalID string `json:"approval_id,omitempty"`

	Arguments []argshape.Shape `json:"arguments"`
	Shell     *Shell           `json:"shell,omitempty"` // only for our own tools
	// Watch is set if this is not the record of a call, but of what the watch saw afterwards.
	Watch *Watch `json:"watch,omitempty"`
	// Connection is set if it is the record of a connection.
	Connection *Connection `json:"connection,omitempty"`

	note *Note // on its way to the logger
}

// Shell is what one of our own tools was asked to do, and how that ended.
type Shell struct {
	Command string `json:"command,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	Path    string `json:"path,omitempty"`
	Root    string `json:"root,omitempty"` // the workspace: absolute, with links resolved
	// Cut is set if a text here was too long to keep whole. The record's shapes
	// give the sizes that were sent.
	Cut bool `json:"cut,omitempty"`

	// Reason is set, to a name such as DISALLOWED_CMD, if the call was refused.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Error is set if the call was allowed but could not be carried out.
	Error string `json:"error,omitempty"`

	ExitCode   *int   `json:"exit_code,omitempty"` // nil if nothing ran to its end
	TimedOut   bool   `json:"timed_out,omitempty"`
	DurationMS int64  `json:"duration_ms,omitempty"`
	Sandbox    string `json:"sandbox,omitempty"`
	JobID      string `json:"job_id,omitempty"`
	ChangeID   string `json:"change_id,omitempty"`
	ApprovalID string `json:"approval_id,omitempty"`
	// Approval says how a person was asked and what came of it, such as "once by elicitation".
	Approval string `json:"approval,omitempty"`
	// Always is the rule that would let a refused call run, if any. It goes in the note.
	Always *approval.Grant `json:"-"`
}

// Call identifies the call that a record is about.
type Call struct {
	Server    string
	Tool      string
	Arguments []byte // raw JSON, of which only the shape is recorded
}

// Unnamed returns a logger for the calls to a server that the user gave no name.
func Unnamed(logger *zap.Logger) *zap.Logger { return logger.With(zap.Bool("unnamed", true)) }

// Screened records a call that a guard judged. A nil logger records nothing.
func Screened(logger *zap.Logger, call Call, d sink.Decision) {
	r := Record{Verdict: d.Verdict, Outcome: Allowed, Argument: d.Argument, Token: d.Token}
	if logger != nil {
		r.note = noteOn(call, d)
	}
	switch {
	case !d.Allowed:
		r.Outcome = Refused
	case d.Verdict != sink.Allow:
		r.Outcome = Warned
	}
	write(logger, call, r)
}

// NotDelivered records a call that reached neither a guard nor a server. A nil
// logger records nothing.
func NotDelivered(logger *zap.Logger, call Call) {
	write(logger, call, Record{Verdict: sink.DenyCommand, Outcome: Undelivered})
}

// No call that can run exceeds these limits. They keep one huge refused call from
// rotating all others out of the log.
const (
	maxCommand = 1 << 20
	maxText    = 32 << 10
)

// ShellCall records a call to one of sinkguard's own tools, with its command and
// paths. A nil logger records nothing.
func ShellCall(logger *zap.Logger, call Call, shell Shell) {
	shell.shorten(&shell.Command, maxCommand)
	for _, text := range []*string{&shell.Cwd, &shell.Path, &shell.Detail, &shell.Error, &shell.JobID} {
		shell.shorten(text, maxText)
	}
	r := Record{Verdict: sink.Allow, Outcome: Allowed, Shell: &shell}
	if shell.Reason != "" {
		r.Verdict, r.Outcome, r.note = sink.DenyCommand, Refused, &Note{Why: shell.Detail, Always: shell.Always}
	}
	if shell.Reason == "APPROVAL_REQUIRED" {
		r.Verdict = sink.AskCommand
	}
	write(logger, call, r)
}

func (s *Shell) shorten(text *string, limit int) {
	if len(*text) > limit {
		*text, s.Cut = strings.ToValidUTF8((*text)[:limit], ""), true
	}
}

func write(logger *zap.Logger, call Call, r Record) {
	if logger == nil {
		return
	}
	entry := logger.Check(zap.InfoLevel, "tool call")
	if entry == nil {
		return
	}
	r.Version, r.Server, r.Tool = Version, call.Server, argshape.Printable([]byte(call.Tool))
	r.Arguments = argshape.Describe(call.Tool, call.Arguments)
	if r.Argument == "" && r.Token != "" {
		withholdNames(r.Arguments, r.Token)
	}
	entry.Write(zap.Inline(&r))
}

// withholdNames blanks each name that may hold the token found in one of them.
// Describe does so for the default tokens, but knows nothing of a guard's extra ones.
func withholdNames(shapes []argshape.Shape, token string) {
	token = argshape.Printable([]byte(token))
	for i, shape := range shapes {
		if strings.Contains(shape.Name, token) || strings.HasSuffix(shape.Name, "…") {
			shapes[i].Name = ""
		}
	}
}

// MarshalLogObject writes the record under its JSON names, without reflection.
func (r *Record) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	enc.AddInt("version", r.Version)
	enc.AddString("server", r.Server)
	enc.AddString("tool", r.Tool)
	if r.ID != "" {
		enc.AddString("id", r.ID)
	}
	enc.AddString("verdict", string(r.Verdict))
	enc.AddString("outcome", string(r.Outcome))
	if r.Argument != "" {
		enc.AddString("argument", r.Argument)
	}
	if r.Token != "" {
		enc.AddString("token", r.Token)
	}
	if r.Approval != "" {
		enc.AddString("approval", r.Approval)
	}
	if r.ApprovalID != "" {
		enc.AddString("approval_id", r.ApprovalID)
	}
	if r.Watch != nil {
		return enc.AddReflected("watch", r.Watch)
	}
	if r.Connection != nil {
		return enc.AddReflected("connection", r.Connection)
	}
	if err := enc.AddArray("arguments", shapes(r.Arguments)); err != nil || r.Shell == nil {
		return err
	}
	return enc.AddReflected("shell", r.Shell) // cheap beside running a command
}

type shapes []argshape.Shape

func (s shapes) MarshalLogArray(enc zapcore.ArrayEncoder) error {
	for i := range s {
		if err := enc.AppendObject((*shape)(&s[i])); err != nil {
			return err
		}
	}
	return nil
}

type shape argshape.Shape

func (s *shape) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	enc.AddString("name", s.Name)
	enc.AddString("type", s.Type)
	enc.AddInt("size", s.Size)
	if s.VersionLike {
		enc.AddBool("version_like", true)
	}
	if s.NumberLike {
		enc.AddBool("number_like", true)
	}
	if s.Risks != 0 {
		enc.AddUint16("risks", uint16(s.Risks))
	}
	if len(s.Tokens) > 0 {
		zap.Strings("tokens", s.Tokens).AddTo(enc)
	}
	return nil
}
