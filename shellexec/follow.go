package shellexec

import (
	"context"
	"errors"
	"regexp"
	"time"
)

// Until says what [Session.Follow] waits for. It always stops at the job's end. Without
// End or Pattern it also stops once there is some output.
type Until struct {
	// Timeout is cut to what a client can be expected to wait.
	Timeout time.Duration
	End     bool
	// Pattern is matched against the output that no result has held yet.
	Pattern *regexp.Regexp
}

// Follow waits, and returns what a job has printed since it was last asked. The first
// result after the end is the one that Run would have given, with the rest of the output.
func (s *Session) Follow(ctx context.Context, id string, until Until) (*Result, error) {
	j, err := s.job(id)
	if err != nil {
		return nil, err
	}
	waiting, stop := context.WithTimeout(ctx, min(until.Timeout, max(j.call.config.Wait, defaultWait)))
	defer stop()
	j.await(waiting, until)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return j.report()
}

func (j *job) await(ctx context.Context, until Until) {
	c := j.call
	// Output comes in bursts, and often just before the end, so it gets a moment to settle.
	const settle = 100 * time.Millisecond
	pause := func(a, b <-chan struct{}, timer <-chan time.Time) (ended bool) {
		select {
		case <-j.done:
		case <-ctx.Done():
		case <-a:
		case <-b:
		case <-timer:
		}
		return !j.running() || ctx.Err() != nil
	}
	if until.End && until.Pattern == nil {
		pause(nil, nil, nil)
		return
	}
	for !pause(c.stdout.Ready(), c.stderr.Ready(), nil) && !pause(nil, nil, time.After(settle)) {
		if until.Pattern == nil || c.printed(until.Pattern) {
			return
		}
	}
}

// KillJob ends a job and all that it started, and returns what Follow would.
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
	case result.Running && !c.begun.Load():
	case result.Running:
		c.takeOutput(result, true)
		c.explain(result)
	case j.reported:
		result.ExitCode, result.Dir, result.ChangeID = c.result.ExitCode, c.result.Dir, c.result.ChangeID
	default:
		j.reported, c.result.JobID = true, j.id
		if refusal, ok := errors.AsType[*Refusal](j.err); ok {
			return nil, refusal
		}
		*result = *c.result
	}
	return result, nil
}
