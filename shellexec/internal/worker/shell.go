//go:build unix

package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// linger is how long a process may outlast its script, as the reader of a process
// substitution does.
const linger = 150 * time.Millisecond

// stdio is a process's standard input, output and error.
type stdio [3]*os.File

// A shell is the worker's state. It runs one call at a time.
type shell struct {
	bash, root, temp string
	base, late       map[string]string // the session's first environment, and the part that bash gets late
	bashEnv          []string
	stdio            stdio
	report           func(Write) error
	starter          *starter
	terminal         bool
	oneCall          bool // its confinement was made for one call

	ahead     *bash       // nil if none is waiting
	functions functionSet // as last read back, since parsing them is slow
}

func newShell(setup *Setup, stdout, stderr *os.File) (*shell, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	sh := &shell{
		bash: setup.Bash, root: setup.Root, temp: setup.Sandbox.Tier.TempDir(setup.Sandbox.Temp),
		base: setup.Env, stdio: stdio{null, stdout, stderr}, starter: newStarter(), terminal: setup.Terminal,
		oneCall: setup.Terminal || setup.Sandbox.Tier == sandbox.Seatbelt,
	}
	if err := ipc.WithholdInherited(); err != nil { // the terminal
		return nil, err
	}
	sh.bashEnv, sh.late = splitEnv(setup.Env)
	return sh, nil
}

// refusedError stops a call.
type refusedError struct{ policy.Decision }

func (e *refusedError) Error() string { return e.Detail }

// run carries out a call, and kills what it leaves running. stdin holds one file or none.
func (sh *shell) run(ctx context.Context, call *Call, stdin []*os.File) Outcome {
	if call.File != nil {
		outcome := sh.runWrite(call.File)
		outcome.Spent = outcome.Spent || sh.oneCall
		return outcome
	}
	files := sh.stdio
	for _, f := range files[1:] {
		_ = syscall.SetNonblock(int(f.Fd()), false) // an earlier call may have changed it
	}
	if copy(files[:1], stdin); sh.terminal {
		var detach func()
		files, detach = attachTerminal(files)
		defer detach()
	}
	p := pipeline{shell: sh, ctx: ctx, call: call, steps: make([]Step, len(call.Stages))}
	if call.Save.Env {
		p.savePath = filepath.Join(sh.temp, SavePrefix+rand.Text())
	}
	err := p.run(0, files)
	outcome := Outcome{ExitCode: p.status, Steps: p.steps}
	if refused, ok := errors.AsType[*refusedError](err); ok {
		outcome.Refusal = &refused.Decision
	} else if err != nil {
		outcome.Failure = err.Error()
	} else if call.Save.Env {
		if outcome.Dir, outcome.State, err = sh.readSaved(p.savePath, call); err != nil {
			outcome.Unsaved = err.Error()
		}
	}
	sh.endStrays(ctx, &outcome)
	return outcome
}

// endStrays kills what the call has left running.
func (sh *shell) endStrays(ctx context.Context, outcome *Outcome) {
	// Orphans that cannot be seen from here end with the worker's process group.
	outcome.Spent = !proc.CanAdopt || sh.oneCall
	for deadline := time.Now().Add(linger); sh.hasStrays(); time.Sleep(2 * time.Millisecond) {
		if outcome.Refusal == nil && ctx.Err() == nil && time.Now().Before(deadline) {
			continue
		}
		for _, p := range proc.Descendants(os.Getpid(), sh.isAhead) {
			if !p.Zombie && len(outcome.Strays) < 10 && !slices.Contains(outcome.Strays, p.Name) {
				outcome.Strays = append(outcome.Strays, p.Name)
			}
		}
		outcome.Spent = !proc.Sweep(sh.isAhead, sh.reaped) || outcome.Spent
		return
	}
}

func (sh *shell) hasStrays() bool {
	return proc.Reap(sh.reaped) && (sh.ahead == nil || sh.starter.hasChildBut(sh.ahead.pid))
}

func (sh *shell) isAhead(pid int) bool { return sh.ahead != nil && sh.ahead.pid == pid }

// reaped notes the end of a child that is no stage.
func (sh *shell) reaped(pid int, _ syscall.WaitStatus) {
	if sh.isAhead(pid) {
		_ = sh.ahead.preamble.Close()
		sh.ahead = nil
	}
}

func (sh *shell) spawn(path, dir string, args, env []string, files stdio, extra ...*os.File) (int, error) {
	attr := &syscall.ProcAttr{Dir: dir, Env: env}
	if sh.terminal {
		attr.Sys = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	for _, f := range slices.Concat(files[:], extra) {
		attr.Files = append(attr.Files, f.Fd())
	}
	var pid int
	var err error
	sh.starter.do(func() { pid, err = syscall.ForkExec(path, args, attr) })
	return pid, err
}
