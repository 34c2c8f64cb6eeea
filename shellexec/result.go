package shellexec

import (
	"fmt"
	"time"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Request is one script to run.
type Request struct {
	Script string
	// Dir, if set, is where the script starts, relative to the root. It and any
	// cd in the script then hold for this call alone.
	Dir string
	// Timeout replaces the config's, up to ten minutes. A job has no other limit.
	Timeout time.Duration
	// MayContinue lets Run return a job, if the script is still running after Config.Wait.
	MayContinue bool
	// Terminal gives a script that is passed to Start a terminal.
	Terminal bool
	// ConfirmOversize admits a write of known size above Config.Oversize.
	ConfirmOversize bool
	// Approver is asked if the policy says to ask. Without one, that is a refusal.
	// An error from it is returned as it is, and nothing more runs. It is also asked
	// after a program was refused a protected file, and on a yes the script runs again.
	Approver approval.Approver
	// Access is what the script needs beyond the config. The Approver is asked for it.
	Access Access
	// Consult is asked whether commands may read hidden .env files. Without it they may not.
	Consult Consult
	// OnConnect, if set, is told of each connection through the host filter, on other
	// goroutines, for as long as the script runs.
	OnConnect func(Connection)

	retry bool // it has just run, and was refused a protected file
}

// File is content to write.
type File struct {
	// Path is absolute, or starts at the session's directory.
	Path    string
	Content []byte
	Append  bool
	// ConfirmOversize and Approver are as in [Request].
	ConfirmOversize bool
	Approver        approval.Approver
}

// Edit is text to replace in a file.
type Edit struct {
	// Path is as in [File].
	Path string
	// New takes the place of Old, which must occur once unless All is set.
	Old, New string
	All      bool
	// ConfirmOversize and Approver are as in [Request].
	ConfirmOversize bool
	Approver        approval.Approver
}

// Result is what a script did. A status other than 0 is a result like any other.
type Result struct {
	// Stdout and Stderr are valid UTF-8. If Truncated, a line in the middle of
	// one counts the bytes left out.
	Stdout, Stderr string
	Truncated      bool
	// OutputFile is where commands find the output that was cut, if it could be kept.
	OutputFile string
	ExitCode   int
	// TimedOut is set if the script was killed, with all that it had started.
	TimedOut bool
	// Dir is the directory in which the script ended.
	Dir string
	// Sandbox is the tier that it ran in.
	Sandbox string
	Steps   []Step
	// ChangeID names the call in the journal, if it changed the workspace.
	// Writes lists the first hundred changes, and MoreWrites counts the rest.
	ChangeID   string
	Writes     []Write
	MoreWrites int
	// JobID is set for a job. While it is Running, ExitCode means nothing.
	JobID   string
	Running bool
	// Ports lists what a running job listens on.
	Ports []Port
	// Remembered is set if the script would have asked, but for an earlier
	// answer that holds for the session.
	Remembered bool
	// Notes are sentences from the executor for whoever wrote the script, such
	// as that the sandbox is the likely cause of a failure.
	Notes []string
}

// Write is a change to one path in the workspace.
type Write struct {
	// Path starts at the root, and has slashes.
	Path string
	// Op is "create", "modify" or "delete".
	Op string
}

// Step is a stage of a plain pipeline, or one of the first programs that another script started.
type Step struct {
	Command string
	// Measured is set for a stage. Without it, the fields below are not known.
	Measured bool
	// OutputSize counts what it wrote to stdout.
	OutputSize int64
	// Truncated is set if the result holds only part of that.
	Truncated bool
	Duration  time.Duration
}

// Refusal is the error for a script that was not run, or not to its end.
type Refusal struct {
	Reason policy.Reason
	// Detail says what was refused, and Suggestion what to send instead.
	Detail, Suggestion string
	// Partial is nil if nothing ran. Otherwise it holds the output so far.
	Partial *Result
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s: %s", r.Reason, r.Detail) }

func (r *Refusal) decision() policy.Decision {
	return policy.Decision{Verdict: policy.Deny, Reason: r.Reason, Detail: r.Detail, Suggestion: r.Suggestion}
}

func refuse(d policy.Decision) *Refusal {
	return &Refusal{Reason: d.Reason, Detail: d.Detail, Suggestion: d.Suggestion}
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
