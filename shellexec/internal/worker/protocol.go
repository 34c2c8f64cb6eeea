// Package worker runs calls in a confined process, which keeps a bash started ahead
// and cleans up after each script. It holds both sides: the process, and the pool
// through which a session uses such processes.
//
// A worker judges nothing and keeps no session state, so it can be replaced at any time.
package worker

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
	"github.com/sinkguard/sinkguard/shellexec/internal/capture"
	"github.com/sinkguard/sinkguard/shellexec/internal/edit"
	"github.com/sinkguard/sinkguard/shellexec/internal/script"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Key tells which workers can stand in for one another.
type Key struct {
	Grant
	// Layout changes when the files that a worker was confined around do.
	Layout string
	// Hosts are those that its environment was made for. They grant nothing.
	Hosts string
	// Scope is what its listener sees, and Permitted names the protected paths that it may change.
	Scope     intercept.Scope
	Permitted string
}

// Grant is what a call may do. Confinement cannot be loosened, so each grant
// has its own workers.
type Grant struct {
	ReadOnly, Network bool
	// GitConfig lets it write git's config, and Repository remove a .git directory.
	GitConfig, Repository bool
	// Agent lets it use the user's ssh agent.
	Agent bool
	// Reinit leaves git's config unmounted, since git init changes its mode.
	Reinit bool
	// Unpacks lets it make its own changes, which is quicker: see [intercept.Delegation].
	Unpacks bool
}

// Setup is what holds for a worker's whole life.
type Setup struct {
	Sandbox sandbox.Spec
	// Root is the workspace, and Bash the shell's file.
	Root, Bash string
	// Env is the environment of a new session.
	Env map[string]string
	// Watch has the worker's processes reported to the Task's OnExec and OnFile.
	Watch bool
	Scope intercept.Scope
	// Delegation has the listener make their changes. It needs Watch.
	Delegation intercept.Delegation
	// SocketCalls are the system calls that go to the broker. They need Watch.
	SocketCalls []int
	// Terminal is set by the pool, for a worker that is started with one.
	Terminal bool
}

// Call is one script to run, or else one file to write.
type Call struct {
	Dir string
	// State is how the session differs from that of Setup.
	State
	// Stages are joined by pipes. Save is for a call with one stage.
	Stages []Stage
	Save   script.Save
	// EndsAtOnce is as in [script.Plan].
	EndsAtOnce bool
	// The pool sets SavePath, the file for Save, and Started, if the waiting bash has the script already.
	SavePath string
	Started  bool

	File *File
}

// Stage is a part of a call that one process runs.
type Stage struct {
	script.Stage
	// Path is the program that was judged for Args, as [LookPath] gave it. If it is
	// empty, bash runs the stage.
	Path string
	// InputLimit, if not 0, refuses the call if the stage would get more bytes than that.
	InputLimit int64
}

// SavePrefix starts the name of the file in the temp directory to which bash saves its state.
const SavePrefix = ".sinkguard-state-"

// bashArgs starts a bash that reads its preamble from descriptor 3, and then runs command.
// They share a line, so that a script keeps its line numbers. The preamble ends by setting
// BASH_EXECUTION_STRING to the script; without that, nothing runs.
func bashArgs(command string) []string {
	const start = `BASH_EXECUTION_STRING=; eval "$(</dev/fd/3)"; [[ $BASH_EXECUTION_STRING ]] || exit 126; ` +
		`builtin : "$0"; ` // for $_
	return []string{"bash", "--norc", "-c", start + command}
}

// IsBash reports whether args are those of a bash that a worker starts. Subshells keep
// them, and every program that bash starts has others.
func IsBash(args []string) bool {
	want, last := bashArgs(""), len(args)-1
	return last >= 3 && slices.Equal(args[last-2:last], want[1:3]) && strings.HasPrefix(args[last], want[3])
}

// File is content to write at an absolute path, all of it or none.
type File struct {
	Path    string
	Content []byte
	Append  bool
	// Edit, if its Old is set, is made to the file's content, and Content is not used.
	Edit edit.Replacement
}

// Write tells the server of a write to a file in the workspace.
type Write struct {
	// Path is relative to the root, with symlinks resolved.
	Path   string
	Append bool
	// Edited is the content that an edit gave.
	Edited []byte
}

// Task is a call with all that the pool needs to carry it out.
type Task struct {
	Call Call
	Key  Key
	// Setup describes a new worker for Key. It is called only if none is idle.
	Setup func() (Setup, error)
	// MaxMemory bounds what its processes hold together.
	MaxMemory int64
	// Stdout and Stderr are complete when the pool's Run returns.
	Stdout, Stderr *capture.Buffer
	// Stdin, if set, replaces the null device.
	Stdin *os.File
	// Terminal puts a terminal between the call and its three streams. All its output is then stdout.
	Terminal bool
	// OnWrite hears of a File that is about to be written, and can refuse it.
	OnWrite func(Write) *policy.Decision
	// Network holds the call's rights to connect and listen.
	Network *broker.Client
	// OnExec and OnFile judge the calls of every process, one at a time on another
	// goroutine. env is the environment that the worker started with.
	OnExec func(e *intercept.Exec, env map[string]string) bool
	OnFile func(*intercept.File) error
	// Ignore spares OnFile a read, as in [intercept.Handler].
	Ignore func(name string, follow bool) bool

	kill func()
}

// Kill ends every process of the call before it returns. It is for OnExec and OnFile.
func (t *Task) Kill() { t.kill() }

// Outcome is how a call ended.
type Outcome struct {
	ExitCode int
	// Dir and State are set if the call saved them. State holds its own changes only.
	Dir   string
	State State
	// Steps has an entry for each stage.
	Steps []Step
	// Refusal is set if the call was stopped partway.
	Refusal *policy.Decision
	// Failure is set if it could not be run at all.
	Failure string
	// Notes are for whoever wrote the script.
	Notes []string
	// Reusable is set if the worker holds nothing of this call.
	Reusable bool
}

// Step measures a stage. The last stage's output is not counted.
type Step struct {
	OutputSize int64
	Duration   time.Duration
}

// Oversize is the refusal of a write over limit that was not confirmed.
func Oversize(limit int64) policy.Decision {
	return policy.Decision{
		Verdict: policy.Deny, Reason: policy.Oversize,
		Detail: fmt.Sprintf("this would write more than %d bytes (shell.oversize), so the file was left as it is",
			limit),
		Suggestion: "If that much is intended, send the call again with confirm_oversize: true.",
	}
}
