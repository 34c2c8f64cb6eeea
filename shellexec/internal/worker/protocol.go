// Package worker runs scripts in a confined process of their own, because a
// script can crash or hang the interpreter beyond recovery. It holds both sides:
// the process, and the pool through which a session uses such processes.
//
// A worker keeps nothing between calls, so it can be replaced at any time.
package worker

import (
	"fmt"
	"os"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
	"github.com/sinkguard/sinkguard/shellexec/internal/capture"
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
	ReadOnly, Network bool
	// GitConfig lets it write git's config, and Repository remove a .git directory.
	GitConfig, Repository bool
	// Reinit leaves git's config unmounted, though any change to it is reverted.
	Reinit bool
}

// Setup is what holds for a worker's whole life.
type Setup struct {
	Sandbox sandbox.Spec
	Policy  policy.Config
	// Env is the environment of a new session.
	Env map[string]string
	// Watch has every program that is started reported to the Task's OnExec.
	Watch bool
}

// Changes are how an environment differs from another.
type Changes struct {
	Set   map[string]string
	Unset map[string]bool
}

// Call is one script to run, or else one file to write.
type Call struct {
	Script, Dir string
	// Env is how the session's variables differ from those of Setup.
	Env Changes
	// TeeLimit, if not 0, is the most that tee may be given to write.
	TeeLimit int64
	// Approved are the asking rules that a person has allowed. With Unknown,
	// they agreed to a command that only expansion could tell, whatever it asks.
	Approved []string
	Unknown  bool
	// Unseen says that the call has a wider grant by an earlier answer. Only
	// Approved rules may then do more than what is inert.
	Unseen bool

	File *File
}

// File is content to write at an absolute path, all of it or none.
type File struct {
	Path    string
	Content []byte
	Append  bool
}

// Write tells the server of a write to a file in the workspace.
type Write struct {
	// Path is relative to the root, with symlinks resolved.
	Path  string
	Phase Phase
}

// Phase is the point that a write has reached.
type Phase int

// The phases. The first two come before the file changes, and can be refused.
const (
	Overwriting Phase = iota
	Appending
	Written
)

// Task is a call with all that the pool needs to carry it out.
type Task struct {
	Call Call
	Key  Key
	// Setup describes a new worker for Key. It is called only if none is idle.
	Setup  func() (Setup, error)
	Limits Limits
	// Stdout and Stderr are complete when the pool's Run returns.
	Stdout, Stderr *capture.Buffer
	// OnWrite hears of each write, and an error from it refuses the write. As a
	// script's write begins, it gets the file, open for reading, and must close it.
	OnWrite func(w Write, file *os.File) error
	// OnExec judges each program that is started, on another goroutine.
	OnExec intercept.Decide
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
	// Stderr is the first line of its stderr.
	Stderr string
}

func (e *DiedError) Error() string {
	if e.Signal != 0 {
		return fmt.Sprintf("the shell was ended by signal %d", e.Signal)
	}
	return "the shell ended unexpectedly: " + e.Stderr
}

// Unsupported is the refusal of a construct that the interpreter cannot run as bash would.
func Unsupported(u *bash.Unsupported) policy.Decision {
	return policy.Decision{
		Verdict: policy.Deny, Reason: policy.Unsupported,
		Detail: "this shell does not support " + u.Construct, Suggestion: u.Workaround,
	}
}

// Oversize is the refusal of a write over limit that was not confirmed.
func Oversize(limit int64) policy.Decision {
	return policy.Decision{
		Verdict: policy.Deny, Reason: policy.Oversize,
		Detail:     fmt.Sprintf("this would write more than %d bytes (shell.oversize), so the file was left as it is", limit),
		Suggestion: "If that much is intended, send the call again with confirm_oversize: true.",
	}
}
