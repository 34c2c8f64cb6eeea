// Package audit writes one record for each tool call, to a log of bounded size or
// to a library user's zap logger, and reads the records back.
//
// A screened call is recorded by the names and shapes of its arguments, never
// their values. Only calls to sinkguard's own tools keep their command and paths.
package audit

import (
	"reflect"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

// Version is the version of the record format. Adding a field does not change it.
const Version = 1

// The verdicts of records that are not about a call's arguments.
const (
	DenyAccess    sink.Verdict = "deny_access"    // a host, port or path was refused
	ConfigError   sink.Verdict = "config_error"   // an edit of the config was not applied
	RestartNeeded sink.Verdict = "restart_needed" // a part of one applies only after a restart
	WideGrant     sink.Verdict = "wide_grant"     // a confined server has the home directory
	Unwatched     sink.Verdict = "unwatched"      // no hook reached a server
)

// Outcome says how a call ended, or what else a record is about.
type Outcome string

// The outcomes.
const (
	Allowed     Outcome = "allowed"     // nothing was found
	Warned      Outcome = "warned"      // it had a finding and ran, in warn mode
	Refused     Outcome = "refused"     // it did not run
	Undelivered Outcome = "undelivered" // no guard saw it: its server or tool was unknown, or not running
	Approved    Outcome = "approved"    // "sinkguard approve" lets a later call run
	Seen        Outcome = "seen"        // an argument reached a watched shell, and stayed data
	Blocked     Outcome = "blocked"     // a running command or server was refused something
	Connected   Outcome = "connected"   // the host filter allowed a connection
	Notice      Outcome = "notice"      // news about the config
)

// Record is one line of the log, which decodes into it with encoding/json.
type Record struct {
	Time    time.Time `json:"time"` // comes first, which is how [Parse] finds the start of a record
	Version int       `json:"version"`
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
	// Replaces is the ID of the guard's warning about the same text, if that let the call go on to the watch.
	Replaces string `json:"replaces,omitempty"`

	// For a command that another server runs. See [Shell] for our own tools.
	Approval   string `json:"approval,omitempty"`
	ApprovalID string `json:"approval_id,omitempty"`

	Arguments []argshape.Shape `json:"arguments,omitzero"` // only in the record of a call
	Shell     *Shell           `json:"shell,omitempty"`    // only for our own tools
	// Metachars says which of [Metachars] each argument holds, by its name. It covers a call that is not watched,
	// and there the arguments that may pass the screen, and whose risks leave that in doubt.
	Metachars map[string]string `json:"metachars,omitempty"`
	// Watch is set if this is not the record of a call, but of what the watch saw afterwards.
	Watch *Watch `json:"watch,omitempty"`
	// Connection is set if it is the record of a connection.
	Connection *Connection `json:"connection,omitempty"`
}

// Shell is what one of our own tools was asked to do, and how that ended.
type Shell struct {
	Command string `json:"command,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	Path    string `json:"path,omitempty"`
	Root    string `json:"root,omitempty"` // the workspace: absolute, with links resolved
	// Access is what the call asked for beyond the config, such as "write ../lib".
	Access string `json:"access,omitempty"`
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

// Watch is what the watch saw when a server started a program.
type Watch struct {
	// Context is how the argument stood in the script, for the outcome [Seen]: a
	// name from quoted_args, "other" for a place such as a here-document, or one of the constants below.
	Context string `json:"context,omitempty"`
	// Late is set if the client was no longer waiting for the call.
	Late bool `json:"late,omitempty"`
}

// The values of [Watch.Context] that are not quoting contexts.
const (
	Escaped = "escaped" // the server escapes the value in a way that no context describes
	Operand = "operand" // the value was a whole word, which a leading dash would make an option
	Command = "command" // the value was a whole command of the script
	Program = "program" // the tool started a program; left out once another record of the tool shows as much
)

// Connection is an attempt by a command or a confined server to connect through the host filter.
type Connection struct {
	Target  string `json:"target"`            // the host and port that it asked for
	Address string `json:"address,omitempty"` // what was connected to, if anything was
	Error   string `json:"error,omitempty"`
}

// fields returns the record under its JSON names, but for the time, which a logger adds.
func (r Record) fields() (fields []zap.Field) {
	for field, value := range reflect.ValueOf(r).Fields() {
		switch name, _, optional := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "time" || optional && value.IsZero():
		case value.Kind() == reflect.String:
			fields = append(fields, zap.String(name, value.String()))
		default:
			fields = append(fields, zap.Any(name, value.Interface()))
		}
	}
	return fields
}
