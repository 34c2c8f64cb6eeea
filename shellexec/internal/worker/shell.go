//go:build unix

package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// A shell runs scripts, and judges each command and redirection again once its
// words are known.
type shell struct {
	policy *policy.Policy
	base   map[string]string
	root   string
	report func(Write, ...*os.File) error

	stdout, stderr *os.File

	call *Call // set in the copy that runs one
}

// refusedError stops a script.
type refusedError struct{ policy.Decision }

func (e *refusedError) Error() string { return e.Detail }

// enforce lets through what is allowed or approved. Nothing lifts a denial.
func (sh shell) enforce(d policy.Decision) error {
	if sh.call.Unseen && d.Verdict != policy.Deny {
		d = sh.withhold(d)
	}
	unapproved := func(part policy.Part) bool {
		return part.Verdict != policy.Allow && !sh.call.Unknown && !slices.Contains(sh.call.Approved, part.Rule)
	}
	if d.Verdict == policy.Allow || d.Verdict == policy.Ask && !slices.ContainsFunc(d.Commands, unapproved) {
		return nil
	}
	return &refusedError{d}
}

// withhold makes a command ask if it could use a grant that was meant for others.
func (sh shell) withhold(d policy.Decision) policy.Decision {
	for i, part := range d.Commands {
		if part.Verdict == policy.Allow && !part.Inert {
			part.Verdict, part.Rule, part.Unknown = policy.Ask, part.Command, true
			part.Detail = "`" + part.Command + "` could use what was granted to another command."
			d.Commands[i], d.Verdict, d.Reason, d.Detail = part, policy.Ask, policy.ApprovalRequired, part.Detail
		}
	}
	return d
}

func (sh shell) run(ctx context.Context, call *Call) Outcome {
	sh.call = call
	if call.File != nil {
		return sh.runWrite(call.File)
	}
	env := call.Env.apply(sh.base)
	result, err := bash.Run(ctx, bash.Script{
		Source: call.Script, Dir: call.Dir, Env: environ(env), Stdout: sh.stdout, Stderr: sh.stderr,
		Judge: sh.judge, Open: sh.open,
		Outputs: func(c bash.Command, stdin io.Reader) ([]bash.Output, error) {
			return teeOutputs(c, stdin, call.TeeLimit)
		},
	})
	outcome := Outcome{ExitCode: result.ExitCode, Steps: result.Steps, Spent: result.Stuck}
	if result.Background {
		outcome.Strays = []string{"a job started with &"}
	}
	if err == nil {
		outcome.Dir, outcome.Env = result.Dir, diff(env, result.Env)
	} else if outcome.Refusal = refusalOf(err); outcome.Refusal == nil {
		outcome.Failure = err.Error()
	}
	return outcome
}

// refusalOf returns the refusal that stopped a script, or nil for another error.
func refusalOf(err error) *policy.Decision {
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return &refused.Decision
	}
	if unsupported, ok := errors.AsType[*bash.Unsupported](err); ok {
		return new(Unsupported(unsupported))
	}
	if errors.Is(err, bash.ErrLimit) {
		return &policy.Decision{
			Verdict: policy.Deny, Reason: policy.Limit, Detail: err.Error(),
			Suggestion: "Look for a function or a loop that never ends.",
		}
	}
	return nil
}

func (sh shell) judge(c bash.Command) error {
	return sh.enforce(sh.policy.Command(policy.Command{Args: c.Args, Path: c.Path, Dir: c.Dir, Env: differing(sh.base, c.Env)}))
}
