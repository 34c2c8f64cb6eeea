// Package worker runs scripts in a confined process of their own, because a
// script can crash or hang the interpreter beyond recovery. It holds both sides:
// the process, and the pool through which a session uses such processes.
//
// A worker keeps nothing between calls, so it can be replaced at any time.
package worker

import (
	"fmt"

	"github.com/sinkguard/sinkguard/internal/bash"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Key tells which workers can stand in for one another.
type Key struct {
	Grant
	// Layout changes when the files that a worker was confined around do.
	Layout string
}

// Grant is what a call may do. Confinement cannot be loosened, so each grant
// has its own workers.
type Grant struct {
	ReadOnly, Network, GitConfig bool
}

// Setup is what holds for a worker's whole life.
type Setup struct {
	Sandbox sandbox.Spec
	Policy  policy.Config
	// Env is the environment of a new session.
	Env map[string]string
}

// Changes are how an environment differs from another.
type Changes struct {
	Set   map[string]string
	Unset map[string]bool
}

// Call is one script to run.
type Call struct {
	Script, Dir string
	// Env is how the session's variables differ from those of Setup.
	Env Changes
}

// Outcome is how a call ended.
type Outcome struct {
	ExitCode int
	Dir      string
	Env      Changes // made by this call
	Steps    []bash.Step
	// Refusal is set if the script was stopped partway.
	Refusal *policy.Decision
	// Failure is set if it could not be run at all.
	Failure string
	// Strays names the programs that were still running at the end, and were killed.
	Strays []string
	// Spent is set if the worker may hold something of this call.
	Spent bool
}

// Limits bound what one call's processes hold together.
type Limits struct {
	Memory    int64
	Processes int
}

// OverrunError reports that a call was killed for holding too much.
type OverrunError struct {
	// What is one of the constants below, and Limit its bound.
	What  string
	Limit int64
}

// What a call can hold too much of.
const (
	ShellMemory = "bytes of memory in the shell itself"
	Memory      = "bytes of memory"
	Processes   = "processes"
)

func (e *OverrunError) Error() string { return fmt.Sprintf("more than %d %s", e.Limit, e.What) }

// DiedError reports that a worker ended in the middle of a call.
type DiedError struct {
	// Signal is the number of the signal that ended it, or 0.
	Signal int
	// Said is the first line of its last words.
	Said string
}

func (e *DiedError) Error() string {
	if e.Signal != 0 {
		return fmt.Sprintf("the shell was ended by signal %d", e.Signal)
	}
	return "the shell ended unexpectedly: " + e.Said
}

// Unsupported is the refusal of a construct that the interpreter cannot run as bash would.
func Unsupported(u *bash.Unsupported) policy.Decision {
	return policy.Decision{
		Verdict: policy.Deny, Reason: policy.Unsupported,
		Detail: "this shell does not support " + u.Construct, Suggestion: u.Workaround,
	}
}
