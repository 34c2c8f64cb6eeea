//go:build unix

package bash

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

// Numbers from here on are above those that a kernel gives to processes.
const firstMadeUpPID = 1 << 22

// An identity is the process id of a shell. A subshell is a goroutine, so when a
// script asks for its id, a stand-in is started: an idle process that ps can see
// for as long as the subshell lives, and that passes on the signal which ends it.
// Any goroutine may call its methods, except settle and end.
type identity struct {
	shell *shell

	mu      sync.Mutex
	pid     int // 0 until it is asked for
	ended   bool
	standIn *standIn
}

type standIn struct {
	proc        *os.Process
	ask, answer *fd.File // it answers each line with one
	gone        chan struct{}
}

const standInPath = "/bin/sh"

var standInArgs = []string{"sh", "-c", "while read -r subshell; do echo; done"}

// IsStandIn reports whether a program is the one that Run starts, unjudged, to
// give a subshell a process id. It does nothing, whoever starts it.
func IsStandIn(path string, args []string) bool {
	return path == standInPath && slices.Equal(args, standInArgs)
}

// number returns the id. A subshell that has ended, or that can have no stand-in,
// gets one that only the builtins know.
func (id *identity) number() int {
	id.mu.Lock()
	defer id.mu.Unlock()
	if id.pid != 0 {
		return id.pid
	}
	if !id.ended {
		id.standIn = id.startStandIn()
	}
	if id.standIn != nil {
		id.pid = id.standIn.proc.Pid
	} else {
		id.pid = firstMadeUpPID + int(id.shell.run.lastPID.Add(1))
	}
	return id.pid
}

// is reports whether pid is the id, without giving one out.
func (id *identity) is(pid int) bool {
	id.mu.Lock()
	defer id.mu.Unlock()
	return pid != 0 && pid == id.pid
}

// settle returns once a signal that was sent to the stand-in has reached the shell.
func (id *identity) settle(ctx context.Context) {
	id.mu.Lock()
	s := id.standIn
	id.mu.Unlock()
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, killGrace) // it may have been stopped
	defer cancel()
	line := []byte("\n")
	_, _ = s.ask.Write(line) // the answer tells whether it lives
	if _, err := s.answer.Reader(ctx).Read(line); errors.Is(err, io.EOF) {
		<-s.gone
	}
}

// end is called when the shell has.
func (id *identity) end() {
	id.mu.Lock()
	s := id.standIn
	id.ended, id.standIn = true, nil
	id.mu.Unlock()
	if s != nil {
		_ = s.proc.Kill() // it may be gone already
		<-s.gone
		s.ask.Release()
		s.answer.Release()
	}
}

func (id *identity) alive() bool {
	id.mu.Lock()
	defer id.mu.Unlock()
	return !id.ended
}

// startStandIn returns nil if the system will not start one.
func (id *identity) startStandIn() *standIn {
	stdin, ask, err := fd.Pipe()
	if err != nil {
		return nil
	}
	defer stdin.Release()
	answer, stdout, err := fd.Pipe()
	if err != nil {
		ask.Release()
		return nil
	}
	defer stdout.Release()
	proc, err := os.StartProcess(standInPath, standInArgs,
		&os.ProcAttr{Dir: "/", Env: []string{}, Files: []*os.File{stdin.OS, stdout.OS, stdout.OS}})
	if err != nil {
		ask.Release()
		answer.Release()
		return nil
	}
	s := &standIn{proc, ask, answer, make(chan struct{})}
	go func() {
		defer close(s.gone)
		if state, err := proc.Wait(); err == nil && id.alive() {
			if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
				id.shell.deliver(status.Signal())
			}
		}
	}()
	return s
}

// ownPID is $BASHPID. Whoever knows it may signal the shell.
func (sh *shell) ownPID() int {
	if sh.kill == nil {
		sh.ctx, sh.kill = context.WithCancelCause(sh.ctx)
	}
	return sh.self.number()
}
