//go:build unix

package bash

import (
	"fmt"
	"slices"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

func isPipe(cmd syntax.Command) bool {
	b, ok := cmd.(*syntax.BinaryCmd)
	return ok && (b.Op == syntax.Pipe || b.Op == syntax.PipeAll)
}

// stages flattens a pipeline, and spells |& as 2>&1 |.
func stages(cmd *syntax.BinaryCmd) []*syntax.Stmt {
	list := []*syntax.Stmt{cmd.Y}
	for {
		stage, more := cmd.X, isPipe(cmd.X.Cmd)
		if more {
			stage = cmd.X.Cmd.(*syntax.BinaryCmd).Y
		}
		if cmd.Op == syntax.PipeAll {
			merged := *stage
			merged.Redirs = append(slices.Clip(stage.Redirs), &syntax.Redirect{Op: syntax.DplOut, N: &syntax.Lit{Value: "2"}, Word: quoted("1")})
			stage = &merged
		}
		if list = append(list, stage); !more {
			slices.Reverse(list)
			return list
		}
		cmd = cmd.X.Cmd.(*syntax.BinaryCmd)
	}
}

// forkFor makes a subshell that runs beside this one, for st alone.
func (sh *shell) forkFor(st *syntax.Stmt) *shell {
	sub := sh.fork()
	sub.sole, sub.steps = st, sh.run.steps.add(sh.steps, "", false)
	if st != nil {
		if _, simple := st.Cmd.(*syntax.CallExpr); simple {
			sub.unboundStatus = sh.unboundStatus
		}
	}
	return sub
}

func (sh *shell) pipeline(cmd *syntax.BinaryCmd) {
	list := stages(cmd)
	last := len(list) - 1
	statuses := make([]int, len(list))
	var running sync.WaitGroup
	input := sh.fds[0].Hold()
	for i, st := range list[:last] {
		r, w, ok := sh.pipe()
		if !ok {
			break
		}
		sub := sh.forkFor(st)
		sub.fds.Set(0, input)
		sub.fds.Set(1, w)
		input = r
		running.Go(func() { statuses[i] = sub.live(func() { sub.stage(st) }) })
	}
	if sh.options["lastpipe"] {
		sh.started(0)
		saved := sh.fds[0].Hold()
		sh.fds.Set(0, input)
		sh.stmt(list[last])
		sh.fds.Set(0, saved)
		statuses[last] = sh.status
	} else {
		sub := sh.forkFor(list[last])
		sub.fds.Set(0, input)
		sub.announce, sh.announce = sh.announce, nil // $! is the last stage
		if sh.sole != nil && sh.sole.Cmd == cmd && len(sh.traps) == 0 {
			sh.fds.Close()
		}
		statuses[last] = sub.live(func() { sub.stage(list[last]) })
	}
	running.Wait()
	if text, ok := sh.prog.texts[list[last].Cmd]; ok && sh.runningTrap == "" {
		sh.command = text
	}

	status := statuses[last]
	for _, s := range statuses {
		if s != 0 && sh.options["pipefail"] {
			status = s
		}
	}
	sh.pipeStatus = statuses
	sh.finish(status)
}

// stage runs one stage. A simple command's failure is the pipeline's to report.
func (sh *shell) stage(st *syntax.Stmt) {
	if _, simple := st.Cmd.(*syntax.CallExpr); simple {
		sh.setTrap("ERR", "-")
	}
	sh.stmt(st)
}

func (sh *shell) pipe() (r, w *fd.File, ok bool) {
	r, w, err := fd.Pipe()
	if err != nil {
		sh.run.stop(fmt.Errorf("%w: %w", ErrLimit, err))
	}
	return r, w, err == nil
}
