package shellexec

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/shellexec/internal/capture"
	"github.com/sinkguard/sinkguard/shellexec/internal/mirror"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// timeoutStatus is the exit status that timeout(1) gives.
const timeoutStatus = 124

var errTimedOut = errors.New("timed out")

// call holds the state of one request until it has a result. It is judged and approved
// (run.go), divided into stages (plan.go), confined and recorded (begin), watched as it
// runs (notices.go), and then reported (finish).
type call struct {
	session *Session
	base    *resolvedConfig // the session's
	config  *resolvedConfig // base, widened by access

	// What was asked for.
	label      string // what the journal calls it
	work       worker.Call
	timeout    time.Duration // 0 for none
	background bool
	terminal   bool
	confirmed  bool // large writes are meant
	plain      bool // it is a plain pipeline
	consult    Consult

	// What it may do.
	grant         worker.Grant
	approved      approved
	access        Access   // all that the call has beyond base
	wanted        Access   // the part of it that needs a yes for this call
	askedPorts    bool     // its request names ports
	runsTools     bool     // it runs more than the plain programs that the policy knows
	bringsProject bool     // git will make a repository
	keptRules     []string // that "approve --always" has kept
	keptFunctions []string // those of earlier calls that the script runs

	// How it is confined and recorded. begin sets these.
	begun      atomic.Bool // begin has returned
	task       *worker.Task
	restricted protected.Mounts // the paths that are read-only or hidden
	opened     []string         // the .env files that it may read
	ownEnv     []string         // those that it has only for as long as they are the commands' own
	stores     storeView
	record     *record          // nil for a call that only reads
	mirror     *mirror.Recorder // nil like record
	outputs    []policy.Output  // the files to mirror where there is no listener
	changes    []string         // see [policy.Decision.Changes]
	targets    []string         // see [policy.Decision.Targets]

	// What the listener has seen of it.
	protection
	onDenied         func(why string, needs *approval.Grant) // may be nil
	network          callNetwork
	refusal          *policy.Decision // what stopped the script, if a notice did
	programs         programList
	stopped          findings // notes on what was refused without stopping the script
	looked, wroteEnv findings // hidden .env files that programs opened, and own ones that they wrote
	pnpmManifests    []string // see usePrivatePnpmStore

	stdout, stderr *capture.Buffer
	log            *capture.Log // of both
	result         *Result
	warned         []*atomic.Bool // see warnOnce
}

func (s *Session) newCall(label, dir string) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	log := capture.NewLog(s.createOutputFile)
	config := s.config()
	return &call{
		session: s, base: config, config: config, label: label, work: worker.Call{Dir: dir, State: s.state},
		grant: worker.Grant{Network: config.Network}, timeout: config.Timeout,
		stdout: capture.New(config.MaxOutput).Masking(s.executor.secrets.Stream()).Logging(log),
		stderr: capture.New(config.MaxOutput).Masking(s.executor.secrets.Stream()).Logging(log),
		log:    log, result: &Result{StartDir: dir, Dir: dir, Sandbox: string(config.Tier)},
	}
}

// perform carries out the call and fills in its result.
func (c *call) perform(ctx context.Context) (worker.Outcome, error) {
	select {
	case c.session.executor.slots <- struct{}{}:
		defer func() { <-c.session.executor.slots }()
	case <-ctx.Done():
		return worker.Outcome{}, context.Cause(ctx)
	}
	task, err := c.begin(ctx)
	if err != nil {
		return worker.Outcome{}, err
	}
	outcome, err := c.finish(ctx, task)
	c.resetWarningsOnError(err)
	return outcome, err
}

// warnOnce reports whether this call is the first to give a one-time warning.
func (c *call) warnOnce(told *atomic.Bool) bool {
	if told.Swap(true) {
		return false
	}
	c.warned = append(c.warned, told)
	return true
}

// resetWarningsOnError lets a later call give this one's one-time warnings if it has no result.
func (c *call) resetWarningsOnError(err error) {
	if err != nil {
		for _, told := range c.warned {
			told.Store(false)
		}
	}
}

// begin does all that can still refuse the call. If it succeeds, finish must follow.
func (c *call) begin(ctx context.Context) (_ *worker.Task, err error) {
	s := c.session
	task := &worker.Task{
		Call:      c.work,
		Setup:     c.setup,
		MaxMemory: c.config.MaxMemory,
		Stdout:    c.stdout,
		Stderr:    c.stderr,
		OnWrite:   c.beforeFileWrite,
		OnExec:    c.onExec,
		OnFile:    c.onFile,
		Ignore:    c.ignoresRead,
	}
	c.task, task.Network = task, c.brokerClient()
	if task.Key, err = c.confine(); err != nil {
		return nil, err
	}
	c.loadSecrets()
	defer func() { c.resetWarningsOnError(err) }()
	if c.restricted.Incomplete && c.warnOnce(&s.warnedIncomplete) {
		c.result.note("The workspace has over %d directories. Secrets and protected files beyond those get no mounts.",
			protected.MaxDirs)
	}
	c.recoverRecords()
	if !c.grant.ReadOnly {
		if c.record, err = c.beginRecord(ctx); err != nil {
			return nil, err
		}
		if err := c.beginMirror(); err != nil {
			c.endRecord()
			return nil, err
		}
	}
	return task, nil
}

func (c *call) finish(ctx context.Context, task *worker.Task) (worker.Outcome, error) {
	c.begun.Store(true)
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.timeout, errTimedOut)
		defer cancel()
	}
	c.expectPnpm()
	release := c.session.mountPoints.use(c)
	outcome, err := c.session.pool.Run(ctx, task)
	release()
	if task.Network.Close(); c.network.stopProxy != nil {
		c.network.stopProxy()
	}
	c.endProtection()
	if c.refusal != nil {
		outcome, err = worker.Outcome{ExitCode: killedStatus, Refusal: c.refusal}, nil
	}
	c.restorePnpmStore()
	result := c.result
	if c.record != nil {
		c.session.executor.tracker.Load().AfterCommand()
		c.endRecord()
		c.settleOwnEnv(result)
	}

	result.Steps = c.steps(outcome.Steps)
	if c.takeOutput(result, false) && c.plain && len(outcome.Steps) > 0 {
		result.Steps[len(result.Steps)-1].Truncated = true
	}
	if result.ExitCode = outcome.ExitCode; outcome.Refusal == nil {
		c.explain(result)
	}
	if errors.Is(err, errTimedOut) {
		result.TimedOut, result.ExitCode = true, timeoutStatus
		result.note("Timed out after %v; the command and all that it started were killed. Give it a longer "+
			"timeout_ms, or start it with run_in_background.", c.timeout)
		return outcome, nil
	}
	if late := outcome.Refusal; late != nil {
		mask := c.session.executor.secrets.Mask // they quote expanded words
		if late.Detail, late.Suggestion = mask(late.Detail), mask(late.Suggestion); late.Verdict == policy.Ask {
			c.session.askNextTime(c, late)
		}
	}
	result.Notes = append(result.Notes, outcome.Notes...)
	switch {
	case err != nil:
		return outcome, err
	case outcome.Refusal != nil:
		refusal := refuse(*outcome.Refusal)
		if c.work.File == nil || result.ChangeID != "" {
			refusal.Partial = result
		}
		return outcome, refusal
	case outcome.Failure != "":
		return outcome, errors.New(outcome.Failure)
	}
	result.Dir = cmp.Or(outcome.Dir, result.Dir)
	return outcome, nil
}
