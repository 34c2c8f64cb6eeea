package shellexec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Run judges a script and runs it. When it returns, no process of the call is
// left, unless the request lets it go on as a job. A script that is refused gives
// a [*Refusal]; a time-out gives a Result.
func (s *Session) Run(ctx context.Context, request Request) (*Result, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	var deadline time.Time
	if request.MayContinue {
		deadline = time.Now().Add(s.executor.Wait())
	}
	c, err := s.admit(ctx, request, false)
	if err != nil {
		return nil, err
	}
	outcome, asJob, err := c.performUntil(ctx, deadline)
	for request.retry = true; asJob == nil && c.worthRetrying(); outcome, asJob, err = c.performUntil(ctx, deadline) {
		again, askErr := s.admit(ctx, request, false)
		if _, refused := errors.AsType[*Refusal](askErr); refused {
			break
		} else if askErr != nil {
			return nil, askErr
		}
		c = again
	}
	if err != nil || asJob != nil {
		return asJob, err
	}
	s.keepState(outcome.State, c.result)
	if request.Dir == "" {
		s.keepDir(c.work.Dir, c.result)
	}
	return c.result, nil
}

// admit judges a request, asks a person if it must, and returns the call that carries it out.
func (s *Session) admit(ctx context.Context, request Request, background bool) (_ *call, err error) {
	var dir, lost string
	if request.Dir == "" {
		dir, lost = s.currentDir()
	} else if dir, err = s.namedDir(request.Dir); err != nil {
		return nil, err
	}
	c := s.newCall(request.Script, dir)
	c.consult, c.network.onConnect, c.onDenied = request.Consult, request.OnConnect, request.OnDenied
	if err := c.addStanding(); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.request(request.Access), c.addKnownHosts()); err != nil {
		return nil, err
	}
	decision := c.config.judge(ctx, request.Script, c.shell())
	if decision.Verdict != policy.Deny && int64(decision.LiteralWrite) > s.config().Oversize &&
		!request.ConfirmOversize {
		decision = worker.Oversize(s.config().Oversize)
	}
	switch mask := s.executor.secrets.MaskIn([]byte(request.Script)); {
	case lost != "" && (decision.Verdict != policy.Allow || !decision.ReadOnly):
		return nil, refuseLostDir(lost)
	case decision.Verdict == policy.Deny:
		return nil, refuse(decision)
	case mask != "" && !decision.ReadOnly:
		return nil, refuseMask(mask)
	}

	c.grant.ReadOnly, c.terminal = decision.ReadOnly, background && request.Terminal
	c.timeout = min(cmp.Or(max(request.Timeout, 0), s.config().Timeout), maxTimeout)
	if c.background = background; background {
		c.timeout = max(request.Timeout, 0)
	}
	c.grant.Reinit = !c.config.rules.NoListener &&
		slices.ContainsFunc(decision.Commands, func(p policy.Part) bool { return p.Rule == "git init" })
	c.runsTools = slices.ContainsFunc(decision.Commands, func(p policy.Part) bool { return !p.Inert })
	c.bringsProject = slices.ContainsFunc(decision.Commands, bringsProject)
	c.confirmed = request.ConfirmOversize
	c.outputs, c.changes, c.targets = decision.Outputs, decision.Changes, decision.Targets
	if lost != "" {
		c.result.Notes = []string{lost}
	}
	// This comes first because its answer is kept, if a client has to call again for each.
	if err := c.askAboutEnvFiles(ctx, decision.RunsCode); err != nil {
		return nil, err
	}
	if err := c.approveChanges(ctx, decision, request.Approver, request.retry); err != nil {
		return nil, err
	}
	return c, c.plan(request.Script, decision.RunsCode)
}

// refuseLostDir refuses what was written for a directory that is gone, and could do harm in another.
func refuseLostDir(lost string) *Refusal {
	return &Refusal{
		Reason: policy.OutsideWorkspace, Detail: lost, Suggestion: "Send the call again if it is meant for there.",
	}
}
