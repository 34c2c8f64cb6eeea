//go:build unix

package bash

import (
	"fmt"
	"io"

	"mvdan.cc/sh/v3/syntax"
)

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
		body = func() { sub.finishWith(list) }
	}
	status := make(chan int, 1)
	sh.run.tasks.start(func() { status <- sub.live(body) })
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
	sh.lastJob = sub.startJob(finished, func() { sub.finishWith(node.Stmts) })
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
