//go:build unix

package bash

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

// A job is a subshell that runs in the background.
type job struct {
	owner, shell *shell
	number       int
	text         string
	piped        bool
	pipe         *fd.File // of a process substitution: the end that is not its own

	announce func(pid int)
	known    chan struct{} // closed once it has
	pid      int           // of its program, or 0 if the job is not one program

	done   chan struct{}
	status int
}

// id is the process id of the job's program, or else of its shell.
func (j *job) id() int {
	if <-j.known; j.pid != 0 {
		return j.pid
	}
	return j.shell.self.number()
}

// is reports whether pid is the job's id, without giving one out.
func (j *job) is(pid int) bool {
	<-j.known
	return pid != 0 && pid == j.pid || j.shell.self.is(pid)
}

func (j *job) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// started tells whoever waits for $! which process this shell has come down to.
// It must be called, with 0, before anything else that may take long.
func (sh *shell) started(pid int) {
	if sh.announce != nil {
		sh.announce(pid)
		sh.announce = nil
	}
}

func (sh *shell) lastPID() []string {
	if sh.lastJob == nil {
		return nil
	}
	return []string{strconv.Itoa(sh.lastJob.id())}
}

// startJob runs body as the life of sh, a new subshell, among others.
func (sh *shell) startJob(among *group, body func()) *job {
	j := &job{shell: sh, known: make(chan struct{}), done: make(chan struct{})}
	var once sync.Once
	j.announce = func(pid int) { once.Do(func() { j.pid = pid; close(j.known) }) }
	sh.announce = j.announce
	sh.ctx, sh.kill = context.WithCancelCause(sh.run.ctx)
	among.add()
	sh.run.tasks.start(func() {
		defer among.done()
		j.status = sh.live(body)
		j.announce(0)
		close(j.done)
		sh.kill(errFinished)
	})
	return j
}

func (sh *shell) background(st *syntax.Stmt) {
	sub := sh.forkFor(st)
	sub.final = st
	sh.run.liveJobs.Add(1)
	j := sub.startJob(&sh.run.jobs, func() {
		defer sh.run.liveJobs.Add(-1)
		sub.foreground(st)
	})
	j.owner, j.text, j.piped, j.number = sh, sh.prog.texts[st], isPipe(st.Cmd), 1
	if listed := sh.listedJobs(); len(listed) > 0 {
		j.number = listed[len(listed)-1].number + 1
	}
	const remembered = 1024 // finished jobs
	if len(sh.jobs) >= maxShells+remembered {
		if i := slices.IndexFunc(sh.jobs, func(j jobEntry) bool { return j.finished() }); i >= 0 {
			sh.jobs = slices.Delete(sh.jobs, i, i+1)
		}
	}
	sh.jobs, sh.lastJob, sh.status = append(sh.jobs, jobEntry{j, true}), j, 0
}

// A jobEntry is a job as one shell sees it.
type jobEntry struct {
	*job
	listed bool // false once waited for or disowned
}

func (sh *shell) listedJobs() (list []*job) {
	for _, e := range sh.jobs {
		if e.listed {
			list = append(list, e.job)
		}
	}
	return list
}

func (sh *shell) unlist(j *job) {
	for i := range sh.jobs {
		if sh.jobs[i].job == j {
			sh.jobs[i].listed = false
		}
	}
}

// findJob finds a job by its process id, or by %1, %%, %-, %name or %?text.
func (sh *shell) findJob(spec string) *job {
	name, isSpec := strings.CutPrefix(spec, "%")
	if !isSpec {
		pid, _ := strconv.Atoi(spec)
		if sh.lastJob != nil && sh.lastJob.is(pid) {
			return sh.lastJob
		}
		for _, e := range slices.Backward(sh.jobs) {
			if e.is(pid) {
				return e.job
			}
		}
		return nil
	}
	list := sh.listedJobs()
	for i, j := range slices.Backward(list) {
		part, anywhere := strings.CutPrefix(name, "?")
		if name == "%" || name == "+" || name == "-" && i == max(0, len(list)-2) || name == strconv.Itoa(j.number) ||
			strings.HasPrefix(j.text, name) || anywhere && strings.Contains(j.text, part) {
			return j
		}
	}
	return nil
}

// await waits for one of jobs. If a signal comes first, it returns nil.
func (sh *shell) await(jobs ...*job) (*job, int) {
	ctx, cancel := context.WithCancel(sh.ctx)
	defer cancel()
	first := make(chan *job, len(jobs))
	for _, j := range jobs {
		if j.finished() {
			first <- j
			break
		}
		go func() {
			select {
			case <-j.done:
				first <- j
			case <-ctx.Done():
			}
		}()
	}
	select {
	case j := <-first:
		sh.unlist(j)
		return j, j.status
	case sig := <-sh.signals:
		sh.deliver(sig)
		return nil, 128 + int(sig)
	case <-ctx.Done():
		return nil, 1
	}
}

func (sh *shell) wait(opts options, specs []string) (status int) {
	var jobs []*job
	if len(specs) == 0 {
		jobs = slices.DeleteFunc(sh.listedJobs(), func(j *job) bool { return j.owner != sh })
		if last := sh.lastJob; last != nil && last.owner == sh && last.number == 0 && !opts.has('n') && sh.substituteClosed(last) {
			jobs = append(jobs, last)
		}
	}
	missing := false
	for _, spec := range specs {
		j := sh.findJob(spec)
		if missing = j == nil || j.owner != sh; missing {
			sh.fail(127, "wait: %s: not a child of this shell", spec)
		} else {
			jobs = append(jobs, j)
		}
	}
	var j *job
	if opts.has('n') {
		if len(jobs) == 0 {
			return 127
		}
		j, status = sh.await(jobs...)
	} else {
		for _, each := range jobs {
			if j, status = sh.await(each); j == nil {
				return status
			}
		}
		if len(specs) == 0 {
			return 0
		}
	}
	if j != nil && opts.has('p') {
		sh.setVar(opts['p'], strconv.Itoa(j.id()))
	}
	if missing {
		return 127
	}
	return status
}

// substituteClosed reports whether a process substitution can end by itself:
// this shell no longer holds its pipe.
func (sh *shell) substituteClosed(j *job) bool {
	for _, f := range sh.fds {
		if f == j.pipe {
			return false
		}
	}
	return true
}

func (sh *shell) listJobs(opts options, specs []string) (status int) {
	all := sh.listedJobs()
	list := all
	if len(specs) > 0 {
		list = nil
	}
	for _, spec := range specs {
		if j := sh.findJob(spec); j != nil {
			list = append(list, j)
		} else {
			status = sh.fail(1, "jobs: %s: no such job", spec)
		}
	}
	for _, j := range list {
		state, tail, done := "Running", " &", j.finished()
		if opts.has('s') || done && opts.has('r') {
			continue
		}
		if opts.has('p') {
			sh.print(fmt.Sprintln(j.id()))
			continue
		}
		if done {
			if state, tail = "Done", ""; j.status != 0 {
				state = fmt.Sprint("Exit ", j.status)
			}
			sh.unlist(j)
		}
		mark, pid := "+- "[min(2, len(all)-1-slices.Index(all, j))], ""
		if opts.has('l') {
			pid = fmt.Sprintf("%5d", j.id())
		}
		sh.print(fmt.Sprintf("[%d]%c %s %-24s%s%s\n", j.number, mark, pid, state, j.text, tail))
	}
	return status
}

func (sh *shell) disown(opts options, specs []string) (status int) {
	if len(specs) == 0 && (opts.has('a') || opts.has('r')) {
		for _, j := range sh.listedJobs() {
			sh.unlist(j)
		}
		return 0
	}
	if len(specs) == 0 {
		specs = []string{"%+"}
	}
	for _, spec := range specs {
		if j := sh.findJob(spec); j == nil {
			status = sh.fail(1, "disown: %s: no such job", spec)
		} else if !opts.has('h') {
			sh.unlist(j)
		}
	}
	return status
}
