//go:build unix

package bash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

const (
	jobGrace  = 100 * time.Millisecond // for jobs to finish once the script has
	killGrace = 2 * time.Second        // for what was killed to go away

	maxDepth  = 500  // of functions, eval, source and subshells together
	maxShells = 2000 // subshells at one time
)

// substGrace is jobGrace for >(...), which may hold the script's output. Tests lengthen it.
var substGrace = time.Second

// ErrLimit is wrapped by the error for a script that nests or forks without end.
var ErrLimit = errors.New("limit exceeded")

var errFinished = errors.New("script finished")

// A run is what all the shells of one script share.
type run struct {
	Script
	ctx  context.Context
	stop context.CancelCauseFunc // ends the whole script with an error
	top  *shell

	hadLocale bool // when the script began

	judging           sync.Mutex
	tasks             group // every goroutine
	jobs, substs      group
	liveJobs, shells  atomic.Int32
	lastPID           atomic.Int32 // the last made-up process id
	userTime, sysTime atomic.Int64 // of the programs that have ended
	steps             stepLog
}

// Run runs a script to its end. A non-zero exit status is not an error. The
// error is a hook's, an [*Unsupported], [ErrLimit], a syntax error or the
// context's; the result then tells how far the script got.
//
// Run kills and reaps the programs it started, but not their children.
func Run(ctx context.Context, s Script) (Result, error) {
	unchanged := Result{ExitCode: 2, Dir: s.Dir, Env: s.Env}
	prog, err := load(s.Source, "")
	if err != nil {
		return unchanged, err
	}
	null, err := fd.Null()
	if err != nil {
		return unchanged, err
	}
	fds := fd.Table{0: null, 1: fd.Borrow(s.Stdout)}
	if s.Stdout == s.Stderr {
		fds.Set(2, fds[1].Hold())
	} else {
		fds.Set(2, fd.Borrow(s.Stderr))
	}

	r := &run{Script: s}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(errFinished)
	sh, err := r.newShell(s.Dir, s.Env, fds)
	if err != nil {
		fds.Close()
		return unchanged, err
	}
	r.top, r.hadLocale, sh.unboundStatus = sh, sh.locale() != "", 127
	sh.steps, sh.self.pid, sh.final = &r.steps.root, os.Getpid(), finalOf(prog.stmts)
	sh.ctx, sh.kill = context.WithCancelCause(r.ctx)
	status := sh.live(func() { sh.program(prog) })

	r.substs.wait(r.ctx, substGrace)
	r.jobs.wait(r.ctx, jobGrace)
	res := Result{ExitCode: status, Dir: sh.lib.Dir, Env: sh.exported(), Background: r.liveJobs.Load() > 0}
	r.stop(errFinished)
	res.Stuck = !r.tasks.wait(context.WithoutCancel(ctx), killGrace)
	res.Steps = r.steps.list()
	if err := context.Cause(r.ctx); !errors.Is(err, errFinished) {
		res.ExitCode = max(res.ExitCode, 1)
		return res, err
	}
	return res, nil
}

// A group is goroutines that can be waited for, for a time.
type group struct {
	wg   sync.WaitGroup
	live atomic.Int32
}

func (g *group) add() {
	g.live.Add(1)
	g.wg.Add(1)
}

func (g *group) done() {
	g.live.Add(-1)
	g.wg.Done()
}

func (g *group) start(task func()) {
	g.add()
	go func() {
		defer g.done()
		task()
	}()
}

// wait reports whether all have ended.
func (g *group) wait(ctx context.Context, limit time.Duration) bool {
	if g.live.Load() == 0 {
		return true
	}
	done := make(chan struct{})
	go func() { g.wg.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
	return g.live.Load() == 0
}

// contain turns a panic into the script's error. It must be deferred.
func (r *run) contain() {
	if p := recover(); p != nil {
		r.stop(fmt.Errorf("the interpreter failed: %v; %s", p, useBash))
	}
}
