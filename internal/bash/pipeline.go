//go:build unix

package bash

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/bash/fd"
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
	if text, ok := sh.prog.texts[list[last].Cmd]; ok && !sh.inTrap {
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

// commandSubst runs $(...).
func (sh *shell) commandSubst(list []*syntax.Stmt, out io.Writer) {
	sh.started(0)
	r, w, ok := sh.pipe()
	if !ok {
		return
	}
	sub := sh.fork()
	sub.fds.Set(1, w)
	sub.nested, sub.loops = sh.nested+1, sh.loops
	sub.options["errexit"] = sh.options["errexit"] && sh.options["inherit_errexit"]
	body := func() { sub.status = 0 }
	if len(list) == 1 && list[0].Cmd == nil && len(list[0].Redirs) == 1 && list[0].Redirs[0].Op == syntax.RdrIn {
		body = func() { sub.redirected(list[0], sub.copyInput) } // $(<file)
	} else if len(list) > 0 {
		body = func() { sub.stmts(list) }
	}
	status := make(chan int, 1)
	sh.run.tasks.Go(func() { status <- sub.live(body) })
	// The library reports output that is too long, and the writer finds its pipe broken.
	_, _ = io.CopyBuffer(out, r.Reader(sh.ctx), make([]byte, 4096))
	r.Release()
	sh.substStatus = <-status
	sh.status = sh.substStatus
	sh.refresh()
}

func (sh *shell) copyInput() {
	sh.status = 0
	if _, err := io.Copy(sh.fds[1], sh.fds[0].Reader(sh.ctx)); err != nil {
		sh.status = sh.fail(1, "%s", reason(err))
	}
}

// processSubst starts <(...) or >(...), and writes the path that stands for it.
func (sh *shell) processSubst(node *syntax.ProcSubst, out io.Writer) {
	ours, theirs, ok := sh.pipe()
	if !ok {
		return
	}
	sub, end := sh.forkFor(nil), 1
	finished := &sh.run.jobs
	if node.Op == syntax.CmdOut {
		ours, theirs, end, finished = theirs, ours, 0, &sh.run.substs
	}
	sub.fds.Set(end, theirs)
	for _, n := range sh.temporary {
		sub.fds.Set(n, nil)
	}
	sh.lastJob = sub.startJob(finished, func() { sub.stmts(node.Stmts) })
	sh.lastJob.announce(0)
	sh.lastJob.owner, sh.lastJob.pipe = sh, ours

	n := 63
	for n > 10 && sh.fds[n] != nil {
		n--
	}
	n = sh.freeDescriptor(n)
	sh.fds.Set(n, ours)
	sh.temporary = append(sh.temporary, n)
	_, _ = fmt.Fprintf(out, "/dev/fd/%d", n) // the library reports its own limit
}

// readSource reads a script from a file, up to a size that is safe to parse.
func (sh *shell) readSource(name string) ([]byte, error) {
	const limit = 4 << 20
	f, err := sh.open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Release()
	src, err := io.ReadAll(io.LimitReader(f.Reader(sh.ctx), limit+1))
	if len(src) > limit {
		return nil, fmt.Errorf("longer than %d MiB; run it with bash", limit>>20)
	}
	return src, err
}
