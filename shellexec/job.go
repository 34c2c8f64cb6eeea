package shellexec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	// A session may have maxJobs running, and an executor maxJobsInAll.
	maxJobs      = 16
	maxJobsInAll = 128
	// maxEndedJobs is how many ended jobs a session can still be asked about.
	maxEndedJobs = 32
	// killedStatus is the exit status after SIGKILL.
	killedStatus = 137
)

var errKilled = errors.New("killed")

// Job describes a script that was started in the background.
type Job struct {
	ID, Script string
	Running    bool
	// ExitCode is set once it has ended.
	ExitCode int
}

type job struct {
	id   string
	call *call
	kill context.CancelCauseFunc

	// done is closed once call.result, outcome and err are final.
	done    chan struct{}
	outcome worker.Outcome
	err     error

	input *jobInput // nil for a job that began as an ordinary call

	reading  sync.Mutex
	reported bool // its end
}

func (j *job) running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// Start is Run in the background: it returns once the script is admitted, with
// a JobID. The job ends by itself, by KillJob or with the session, and changes
// neither the session's directory nor its variables.
func (s *Session) Start(ctx context.Context, request Request) (*Result, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if err := s.roomForJob(); err != nil { // before a person is troubled
		return nil, err
	}
	c, err := s.admit(ctx, request, true)
	if err != nil {
		return nil, err
	}

	s.executor.starting.Lock()
	defer s.executor.starting.Unlock()
	if err := s.roomForJob(); err != nil {
		return nil, err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	task, err := c.begin(ctx)
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), input.Close())
	}
	task.Stdin, task.Terminal = stdin, c.terminal
	started := &Result{Dir: c.work.Dir, Sandbox: c.result.Sandbox, Running: true}
	started.Notes, c.result.Notes = c.result.Notes, nil
	started.Remembered, c.result.Remembered = c.result.Remembered, false
	j := s.launch(c, func(ctx context.Context) (worker.Outcome, error) {
		defer func() { _, _ = stdin.Close(), input.Close() }() // the job may have closed its input already
		return c.finish(ctx, task)
	})
	j.input = &jobInput{pipe: input, turn: make(chan struct{}, 1)}
	started.JobID = s.register(j)
	return started, nil
}

// performUntil is perform, but a call that is still running at deadline, if there is
// one, goes on as a job. It then returns the job's first result in place of an outcome.
func (c *call) performUntil(ctx context.Context, deadline time.Time) (worker.Outcome, *Result, error) {
	if deadline.IsZero() {
		outcome, err := c.perform(ctx)
		return outcome, nil, err
	}
	j := c.session.launch(c, c.perform)
	// The person may have used up the time, and a quick command should still get to end.
	timer := time.NewTimer(max(time.Until(deadline), min(c.config.Wait, time.Second)))
	defer timer.Stop()
	select {
	case <-j.done:
	case <-ctx.Done():
		j.kill(context.Cause(ctx))
		<-j.done
	case <-timer.C:
		c.markJob()
		c.session.register(j)
		result, err := j.report()
		if err == nil && result.Running {
			result.Remembered = c.result.Remembered
			result.note("It is still running, and goes on as %s until it ends or its time-out of %v. "+
				"Use the job tool to wait for it, and do not start it again. "+
				"A job changes neither the session's directory nor its variables.", j.id, c.timeout)
		}
		return worker.Outcome{}, result, err
	}
	return j.outcome, nil, j.err
}

func (s *Session) runningJobs() int {
	return len(slices.DeleteFunc(s.Jobs(), func(j Job) bool { return !j.Running }))
}

func (s *Session) roomForJob() error {
	if s.runningJobs() < maxJobs && s.executor.jobs.Load() < maxJobsInAll {
		return nil
	}
	return &Refusal{
		Reason: policy.Limit,
		Detail: fmt.Sprintf("too many jobs are running; a session may have %d, and all sessions together %d",
			maxJobs, maxJobsInAll),
		Suggestion: "Kill a job, or wait for one to end.",
	}
}

// launch runs a call on a goroutine that ends with the session at the latest.
func (s *Session) launch(c *call, run func(context.Context) (worker.Outcome, error)) *job {
	ctx, kill := context.WithCancelCause(s.life)
	j := &job{call: c, kill: kill, done: make(chan struct{})}
	s.calls.Go(func() {
		defer close(j.done)
		defer kill(nil)
		j.outcome, j.err = run(ctx)
		switch _, refused := errors.AsType[*Refusal](j.err); {
		case errors.Is(j.err, errKilled):
			c.result.ExitCode = killedStatus
			c.result.note("The job was killed, with all that it started.")
		case refused:
			c.result.ExitCode = 1
		case j.err != nil:
			c.result.ExitCode = 1
			c.result.note("sinkguard could not carry the job to its end: %s", text.Line(j.err.Error()))
		}
	})
	return j
}

// register makes a call that was launched one of the session's jobs.
func (s *Session) register(j *job) (id string) {
	j.id = fmt.Sprint("job-", s.executor.lastJob.Add(1))
	s.executor.jobs.Add(1)
	j.call.brokerClient().Publish()
	go func() {
		<-j.done
		s.executor.jobs.Add(-1)
	}()

	s.mu.Lock()
	defer s.mu.Unlock()
	ended := 0
	for i, old := range slices.Backward(s.jobs) {
		if !old.running() {
			if ended++; ended > maxEndedJobs {
				s.jobs = slices.Delete(s.jobs, i, i+1)
			}
		}
	}
	s.jobs = append(s.jobs, j)
	return j.id
}

// Jobs lists the session's running jobs and its latest ended ones, oldest first.
func (s *Session) Jobs() []Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	jobs := make([]Job, len(s.jobs))
	for i, j := range s.jobs {
		if jobs[i] = (Job{ID: j.id, Script: j.call.label, Running: j.running()}); !jobs[i].Running {
			jobs[i].ExitCode = j.call.result.ExitCode
		}
	}
	return jobs
}

func (s *Session) job(id string) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return s.jobs[i], nil
	}
	return nil, &Refusal{
		Reason: policy.DisallowedArg, Detail: fmt.Sprintf("this session has no job %q", text.Line(shorten(id, 40))),
		Suggestion: "List the jobs to see their ids.",
	}
}
