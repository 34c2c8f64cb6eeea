package shellexec

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// An attempt holds the changes to protected files that runs of one script were refused.
// Only running it shows those, so the person is asked about them before it runs again.
type attempt struct {
	parts      []policy.Part
	rolledBack bool   // another attempt costs nothing, so a yes uses this one up
	change     string // the last run's change, which a yes undoes so that nothing is done twice
}

func (c *call) rememberAttempt(parts []policy.Part) {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range parts {
		known := slices.ContainsFunc(c.tried.parts, func(p policy.Part) bool { return p.Rule == part.Rule })
		if !known && len(c.tried.parts) < maxDenials {
			c.tried.parts = append(slices.Clip(c.tried.parts), part)
		}
		if c.tried.rolledBack, c.tried.change = c.unfinished != nil, c.record.id; c.background || c.tried.rolledBack {
			c.tried.change = ""
		}
		s.approvals.tried.Add(c.fingerprint(), c.tried)
	}
}

// approveChanges is approve, with the protected files and logins that the policy cannot foresee. If the
// person does not permit such files, a script that needs no other approval runs without them.
func (c *call) approveChanges(ctx context.Context, d policy.Decision, approver approval.Approver, retry bool) error {
	s := c.session
	s.mu.Lock()
	c.tried, _ = s.approvals.tried.Get(c.fingerprint())
	s.mu.Unlock()
	with := d
	c.askForAgent(&with)
	with.Commands = slices.Concat(with.Commands, c.tried.parts)
	err := c.approve(ctx, with, approver)
	_, refused := errors.AsType[*Refusal](err)
	if j := s.executor.journal; err == nil && j != nil && c.tried.change != "" {
		_, _ = j.Undo(c.tried.change, false) // it is refused if the files have changed since
		c.tried.change = ""
		s.mu.Lock()
		s.approvals.tried.Add(c.fingerprint(), c.tried)
		s.mu.Unlock()
	}
	forget := err == nil && c.tried.rolledBack
	if c.declined = refused && c.tried.parts != nil && !retry; c.declined {
		if c.approve(ctx, d, nil) == nil {
			return nil
		}
		forget = true // or the rest could never be approved alone
	}
	if forget {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.approvals.tried.Remove(c.fingerprint())
	}
	return err
}

// worthRetrying reports whether the call was refused a change that a person has not been asked about.
func (c *call) worthRetrying() bool {
	isNew := func(d *protected.Denial) bool {
		return slices.ContainsFunc(d.Needs, func(path string) bool { return !slices.Contains(c.permitted, path) })
	}
	hopeless := c.unfinished != nil &&
		slices.ContainsFunc(c.denials, func(d *protected.Denial) bool { return d.Needs == nil })
	return !c.declined && !hopeless && !c.result.TimedOut && len(c.tried.parts) < maxDenials &&
		slices.ContainsFunc(c.denials, isNew)
}

// judgeFile decides on a file that the worker itself is to write, of which no notice comes.
func (c *call) judgeFile(path string) policy.Decision {
	d := c.config.policy.Open(path, true)
	if d.Verdict == policy.Deny {
		return d
	}
	f := &intercept.File{Op: intercept.Write, Path: workspace.Resolve(path), Flags: os.O_CREATE}
	if info, err := os.Lstat(f.Path); err == nil {
		f.Exists, f.Type = true, info.Mode().Type()
	}
	c.session.executor.tracker.Load().Current() // it finds the links
	if denial, denied := errors.AsType[*protected.Denial](c.newGuard(nil).Check(f)); denied {
		guarded := c.decisionOn(denial)
		for _, part := range d.Commands {
			if part.Protected == "" || !slices.Contains(denial.Needs, part.Protected) {
				guarded.Commands = append(guarded.Commands, part)
			}
		}
		return guarded
	}
	return d
}
