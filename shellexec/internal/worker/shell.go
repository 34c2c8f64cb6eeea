//go:build unix

package worker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// linger is how long a process may outlast its script, as the reader of a process
// substitution does.
const linger = 150 * time.Millisecond

// stdio is a process's standard input, output and error.
type stdio [3]*os.File

// A shell is the worker's state. It runs one call at a time.
type shell struct {
	*Setup
	conn    *ipc.Conn[request, reply]
	bashEnv []string          // the part of Env that bash starts with
	late    map[string]string // the rest of it
	stdio   stdio
	starter *starter
	stopped atomic.Bool // the server has ended the call

	ahead     *bash       // nil if none is waiting
	parked    *bash       // the last call's, if it has stopped in place of exiting
	functions functionSet // as last read back, since parsing them is slow
}

// refusedError stops a call.
type refusedError struct{ policy.Decision }

func (e *refusedError) Error() string { return e.Detail }

// run carries out a call, and kills what it leaves running. stdin holds one file or none.
func (sh *shell) run(call *Call, stdin []*os.File) Outcome {
	if call.File != nil {
		return sh.runWrite(call.File)
	}
	files := sh.stdio
	for _, f := range files[1:] {
		_ = syscall.SetNonblock(int(f.Fd()), false) // an earlier call may have changed it
	}
	if copy(files[:1], stdin); sh.Terminal {
		var detach func()
		files, detach = attachTerminal(files)
		defer detach()
	}
	p := pipeline{shell: sh, call: call, bashes: map[int]*bash{}}
	p.Steps, p.Reusable = make([]Step, len(call.Stages)), true
	if call.Save.Env {
		p.savePath = filepath.Join(sh.Sandbox.Tier.TempDir(sh.Sandbox.Temp), SavePrefix+rand.Text())
	}
	err := p.run(0, files)
	for _, b := range p.bashes {
		b.close()
	}
	if refused, ok := errors.AsType[*refusedError](err); ok {
		p.Refusal = &refused.Decision
	} else if err != nil {
		p.Failure = err.Error()
	} else if call.Save.Env {
		if p.Dir, p.State, err = sh.readSaved(p.savePath, call); err != nil {
			p.Notes = append(p.Notes, fmt.Sprintf(
				"Not all of this call's changes to the directory, variables and functions were kept: %v.", err))
		}
	}
	if sh.parked == nil {
		sh.endStrays(&p.Outcome)
	}
	return p.Outcome
}

// endStrays kills what the call has left running.
func (sh *shell) endStrays(outcome *Outcome) {
	for deadline := time.Now().Add(linger); sh.hasStrays(); time.Sleep(2 * time.Millisecond) {
		if outcome.Refusal == nil && !sh.stopped.Load() && time.Now().Before(deadline) {
			continue
		}
		var names []string
		for _, p := range proc.Descendants(os.Getpid(), sh.isAhead) {
			if !p.Zombie && len(names) < 10 && !slices.Contains(names, p.Name) {
				names = append(names, p.Name)
			}
		}
		if names != nil {
			outcome.Notes = append(outcome.Notes, "Still running when the command ended, and so stopped: "+
				text.Line(strings.Join(names, ", "))+
				". To keep a program running, start it with run_in_background and without &.")
		}
		outcome.Reusable = proc.Sweep(sh.isAhead, sh.reaped)
		return
	}
}

func (sh *shell) hasStrays() bool {
	return proc.Reap(sh.reaped) && (sh.ahead == nil || !sh.isAlone(sh.ahead))
}

func (sh *shell) isAhead(pid int) bool { return sh.ahead != nil && sh.ahead.pid == pid }

// reaped notes the end of a child that is no stage.
func (sh *shell) reaped(pid int, _ syscall.WaitStatus) {
	if sh.isAhead(pid) {
		sh.ahead.close()
		sh.ahead = nil
	}
}

func (sh *shell) spawn(path, dir string, args, env []string, files stdio, extra ...*os.File) (pid int, err error) {
	attr := &syscall.ProcAttr{Dir: dir, Env: env}
	if sh.Terminal {
		attr.Sys = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	for _, f := range slices.Concat(files[:], extra) {
		attr.Files = append(attr.Files, f.Fd())
	}
	sh.starter.do(func() { pid, err = syscall.ForkExec(path, args, attr) })
	return pid, err
}
