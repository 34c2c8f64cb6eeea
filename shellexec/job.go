package shellexec

import (
	"context"
	"errors"
	"fmt"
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

	// done is closed once call.result and refusal are final.
	done    chan struct{}
	refusal *Refusal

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
	task, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	started := &Result{Dir: c.work.Dir, Sandbox: c.result.Sandbox, Running: true}
	started.Notes, c.result.Notes = c.result.Notes, nil
	started.Remembered, c.result.Remembered = c.result.Remembered, false
	started.JobID = s.launch(c, task)
	return started, nil
}

func (s *Session) roomForJob() error {
	running := 0
	for _, j := range s.Jobs() {
		if j.Running {
			running++
		}
	}
	if running < maxJobs && s.executor.jobs.Load() < maxJobsInAll {
		return nil
	}
	return &Refusal{
		Reason: policy.Limit, Detail: fmt.Sprintf("too many jobs are running; a session may have %d, and all sessions together %d", maxJobs, maxJobsInAll),
		Suggestion: "Kill a job, or wait for one to end.",
	}
}

func (s *Session) launch(c *call, task *worker.Task) (id string) {
	ctx, kill := context.WithCancelCause(s.life)
	j := &job{id: fmt.Sprint("job-", s.executor.lastJob.Add(1)), call: c, kill: kill, done: make(chan struct{})}
	s.executor.jobs.Add(1)
	s.calls.Go(func() {
		defer close(j.done)
		defer s.executor.jobs.Add(-1)
		defer kill(nil)
		_, err := c.finish(ctx, task)
		j.refusal, _ = errors.AsType[*Refusal](err)
		switch {
		case errors.Is(err, errKilled):
			c.result.ExitCode = killedStatus
			c.result.note("The job was killed, with all that it started.")
		case j.refusal != nil:
			c.result.ExitCode = 1
		case err != nil:
			c.result.ExitCode = 1
			c.result.note("sinkguard could not carry the job to its end: %s", text.Line(err.Error()))
		}
	})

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
		Reason: policy.DisallowedArg, Detail: fmt.Sprintf("this session has no job %q", text.Line(id[:min(len(id), 40)])),
		Suggestion: "List the jobs to see their ids.",
	}
}

// JobOutput returns what a job has printed since it was last asked. If that is
// nothing, it waits up to wait for some, or for the job's end. The first result
// after the end is the one that Run would have given, with the rest of the output.
func (s *Session) JobOutput(ctx context.Context, id string, wait time.Duration) (*Result, error) {
	j, err := s.job(id)
	if err != nil {
		return nil, err
	}
	select {
	case <-j.done:
	case <-time.After(min(wait, maxTimeout)):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-j.call.stdout.Ready():
		j.settle(wait)
	case <-j.call.stderr.Ready():
		j.settle(wait)
	}
	return j.report()
}

// settle waits a moment more, since output comes in bursts and often just before the end.
func (j *job) settle(wait time.Duration) {
	select {
	case <-j.done:
	case <-time.After(min(wait, 100*time.Millisecond)):
	}
}

// KillJob ends a job and all that it started, and returns what JobOutput would.
func (s *Session) KillJob(id string) (*Result, error) {
	j, err := s.job(id)
	if err != nil {
		return nil, err
	}
	j.kill(errKilled)
	<-j.done
	return j.report()
}

func (j *job) report() (*Result, error) {
	j.reading.Lock()
	defer j.reading.Unlock()
	c := j.call
	result := &Result{JobID: j.id, Dir: c.work.Dir, Sandbox: string(c.config.Tier), Running: j.running()}
	switch {
	case result.Running:
		c.takeOutput(result, true)
		c.explain(result)
	case j.reported:
		result.ExitCode, result.Dir, result.ChangeID = c.result.ExitCode, c.result.Dir, c.result.ChangeID
	default:
		j.reported, c.result.JobID = true, j.id
		if j.refusal != nil {
			return nil, j.refusal
		}
		*result = *c.result
	}
	return result, nil
}
