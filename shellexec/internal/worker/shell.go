//go:build unix

package worker

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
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
	stdio   stdio
	starter *starter
	stopped atomic.Bool // the server has ended the call
	grace   sync.Mutex  // held while its processes may clean up

	ahead     int         // the process id of the bash that is waiting, or 0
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
	if copy(files[:1], stdin); sh.Terminal {
		var detach func()
		files, detach = attachTerminal(files)
		defer detach()
	}
	p := pipeline{shell: sh, call: call, Outcome: Outcome{Steps: make([]Step, len(call.Stages)), Reusable: true}}
	err := p.run(0, files)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		p.Refusal = &refused.Decision
	} else if err != nil {
		p.Failure = err.Error()
	} else if call.Save.Env {
		if p.Dir, p.State, err = sh.readSaved(call); err != nil {
			p.Notes = append(p.Notes, fmt.Sprintf(
				"Not all of this call's changes to the directory, variables and functions were kept: %v.", err))
		}
	}
	sh.endStrays(&p.Outcome)
	for _, f := range sh.stdio[1:] {
		_ = syscall.SetNonblock(int(f.Fd()), false) // the call may have changed it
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
		sh.grace.Lock()
		outcome.Reusable = proc.Sweep(sh.isAhead, sh.reaped)
		sh.grace.Unlock()
		return
	}
}

func (sh *shell) hasStrays() bool {
	if running := proc.Reap(sh.reaped); !running || sh.ahead == 0 {
		return running
	}
	if count, ok := countProcesses(sh.starter.children); ok {
		return count > 1
	}
	return len(proc.Descendants(os.Getpid(), sh.isAhead)) > 0
}

func (sh *shell) isAhead(pid int) bool { return sh.ahead == pid }

// reaped notes the end of a child that is no stage.
func (sh *shell) reaped(pid int, _ syscall.WaitStatus) {
	if sh.isAhead(pid) {
		sh.ahead = 0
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
