//go:build unix

package bash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

// A shell is the script's own shell or a subshell. One goroutine runs it.
type shell struct {
	inherited
	run  *run
	self *identity

	lib    *interp.Runner
	libCtx context.Context
	vars   expand.Environ                           // a live view of the current scope
	next   func(ctx context.Context, args []string) // see [shell.resume]

	kill        context.CancelCauseFunc // ends ctx; nil while nobody can signal this shell
	signals     chan syscall.Signal     // trapped signals that wait for their turn; nil until the first trap
	trapMu      sync.Mutex
	traps       map[string]string
	outerTraps  map[string]string // what trap lists in a subshell that has set none
	runningTrap string
	beforeTrap  int // the status when the running trap began

	fds       fd.Table
	temporary []int        // descriptors of process substitutions, until their statement ends
	sole      *syntax.Stmt // the statement that this subshell exists for
	final     *syntax.Stmt // the one whose program would take the place of bash
	announce  func(pid int)
	steps     *step // where this shell's steps go
	step      *step // the command that is running

	compiled map[string]*regexp.Regexp

	paramsSet    bool // by set, since a file began to be sourced
	flow         flow
	beforeReturn int // the status that the last return found
	levels       int // loops still to leave, for break and continue
	loops        int // loops we are in
	substStatus  int // of the last command substitution
}

// inherited is the state that a subshell starts with a copy of.
type inherited struct {
	ctx       context.Context
	prog      *program
	name      string // $0
	line      uint
	depth     int
	subshells int
	nested    int // of command substitutions, eval and source, for xtrace
	tested    int // >0 while a failure is being tested, which suspends errexit

	// unboundStatus is what an unbound variable ends the shell with: 127 for bash -c
	// itself and the simple commands that it forks, and otherwise 1.
	unboundStatus int

	status     int
	pipeStatus []int
	lastArg    string
	command    string // $BASH_COMMAND
	epoch      time.Time
	seconds    string // the value last given to $SECONDS
	umask      fs.FileMode
	lastJob    *job

	options    map[string]bool
	funcs      map[string]function
	frames     []frame
	dirs       []string
	extraSlash string // of a working directory that was given as //dir
	jobs       []jobEntry
	keyLogs    []keyLog
	hashed     []hashed
	aliases    map[string]string
}

// A flow says why statements are being skipped.
type flow int

const (
	flowOn flow = iota
	flowBreak
	flowContinue
	flowReturn
	flowAbandon // an expansion failed; the rest of the line is dropped
	flowExit
)

func (r *run) newShell(dir string, env []string, fds fd.Table) (*shell, error) {
	sh := &shell{run: r, fds: fds, traps: map[string]string{}, inherited: inherited{
		ctx: r.ctx, name: "bash", epoch: time.Now(), umask: processUmask(), unboundStatus: 1,
		options: map[string]bool{}, funcs: map[string]function{}, aliases: map[string]string{},
	}}
	for _, name := range slices.Concat(fixedOptions, defaultOptions) {
		sh.options[name] = true
	}
	sh.self = &identity{shell: sh}
	return sh, sh.startLibrary(dir, env)
}

// fork makes a subshell. The caller must see that its live method is called.
func (sh *shell) fork() *shell {
	sub := &shell{run: sh.run, inherited: sh.inherited, fds: sh.fds.Clone(), steps: sh.steps, traps: map[string]string{}}
	sub.options, sub.funcs = maps.Clone(sh.options), maps.Clone(sh.funcs)
	sub.frames, sub.dirs, sub.jobs = slices.Clone(sh.frames), slices.Clone(sh.dirs), slices.Clone(sh.jobs)
	sub.keyLogs, sub.hashed, sub.aliases = cloneKeyLogs(sh.keyLogs), slices.Clone(sh.hashed), maps.Clone(sh.aliases)
	sub.self, sub.unboundStatus = &identity{shell: sub}, 1
	sub.subshells++
	if sub.outerTraps = sh.outerTraps; sub.outerTraps == nil {
		sub.outerTraps = maps.Clone(sh.traps)
	}
	for name, action := range sh.traps {
		if action == "" || sh.options[inheritedWith[name]] {
			sub.traps[name] = action
		}
	}
	sub.adopt(sh.lib.Subshell(), resumeStmt.Cmd, nil)
	return sub
}

// live runs body as the whole life of a shell, and returns its exit status.
func (sh *shell) live(body func()) int {
	defer sh.fds.Close()
	defer sh.started(0)
	defer sh.self.end()
	defer sh.run.contain()
	defer sh.run.shells.Add(-1)
	if sh.run.shells.Add(1) > maxShells {
		sh.run.stop(fmt.Errorf("%w: more than %d subshells at once", ErrLimit, maxShells))
	}
	sh.deeper("subshell", body)
	if sig, ok := errors.AsType[killedBy](context.Cause(sh.ctx)); ok {
		sh.status = 128 + int(sig)
		if syscall.Signal(sig) == syscall.SIGKILL {
			return sh.status
		}
		sh.ctx = sh.run.ctx // the exit trap still runs
	}
	sh.flow = flowOn
	sh.trap("EXIT")
	return sh.status
}

// deeper runs body one level down, unless that is too deep.
func (sh *shell) deeper(what string, body func()) {
	if sh.depth >= maxDepth {
		sh.run.stop(fmt.Errorf("%w: %s: nested more than %d deep; is there an endless recursion?", ErrLimit, what, maxDepth))
		return
	}
	sh.depth++
	body()
	sh.depth--
}

// halted reports whether the next statement is to be skipped.
func (sh *shell) halted() bool { return sh.flow != flowOn || sh.ctx.Err() != nil }

func (sh *shell) exit(status int) int {
	sh.flow, sh.status = flowExit, status
	return status
}

// abandon reports an expansion that failed, and drops the rest of the line.
func (sh *shell) abandon(format string, args ...any) {
	if !sh.halted() {
		sh.flow, sh.status = flowAbandon, sh.fail(1, format, args...)
	}
}

// refuse stops the whole script.
func (sh *shell) refuse(u *Unsupported) int {
	sh.run.stop(u)
	return 2
}

// fail prints a message as bash would, and returns status.
func (sh *shell) fail(status int, format string, args ...any) int {
	if sh.run.ctx.Err() == nil {
		where := sh.name
		if sh.prog != nil && sh.prog.file != "" && sh.prog.file != evaluated {
			where = sh.prog.file
		}
		sh.printErr(fmt.Sprintf("%s: line %d: %s\n", where, sh.line, fmt.Sprintf(format, args...)))
	}
	return status
}

func (sh *shell) printErr(s string) {
	_, _ = sh.fds[2].Write([]byte(s)) // there is nowhere to report this
}

// print writes a builtin's output and returns its status. A broken pipe ends
// the shell, as SIGPIPE would.
func (sh *shell) print(s string) int {
	if s == "" {
		return 0
	}
	n, err := sh.fds[1].Write([]byte(s))
	sh.step.wrote(int64(n))
	if _, trapped := sh.traps["SIGPIPE"]; errors.Is(err, syscall.EPIPE) && !trapped {
		return sh.exit(128 + int(syscall.SIGPIPE))
	}
	if err != nil {
		return sh.fail(1, "write error: %s", reason(err))
	}
	return 0
}

// reason words a system error as the C library does.
func reason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return strings.ToUpper(errno.Error()[:1]) + errno.Error()[1:]
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}
