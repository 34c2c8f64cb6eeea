package shellexec

import (
	"fmt"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/shellexec/policy"
)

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
	// StartDir and Dir are the directories in which the script began and ended.
	StartDir, Dir string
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
	Path string `json:"path"`
	// Op is "create", "modify" or "delete".
	Op string `json:"op"`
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

func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}
