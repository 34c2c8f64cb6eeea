package shellexec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	maxInput = 1 << 20
	// inputTimeout is how long a job has to take input that does not fit its pipe.
	inputTimeout = 5 * time.Second
)

// Input is text for a job's standard input.
type Input struct {
	Text string
	// EOF ends the input after Text.
	EOF bool
	// Approver is as in [Request].
	Approver approval.Approver
}

// jobInput is the way to a job's standard input.
type jobInput struct {
	pipe *os.File
	turn chan struct{} // held from the judgement of some text until it is written

	trusted bool // the person has allowed all input to this job
}

// Send gives input to a job that Start began. It takes none of the job's output.
func (s *Session) Send(ctx context.Context, id string, input Input) (*Result, error) {
	j, err := s.job(id)
	if err != nil {
		return nil, err
	}
	unfit := func(detail, suggestion string) error {
		return &Refusal{Reason: policy.DisallowedArg, Detail: id + " " + detail, Suggestion: suggestion}
	}
	switch {
	case !j.running():
		return nil, unfit("has ended", "Get its output, or start it again.")
	case j.input == nil:
		return nil, unfit("began as an ordinary call, which has no input", "Start it with tty or run_in_background.")
	case len(input.Text) > maxInput:
		return nil, unfit("cannot be sent over 1 MiB at once", "Write it to a file.")
	}
	select {
	case j.input.turn <- struct{}{}:
		defer func() { <-j.input.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := j.approveInput(ctx, input); err != nil {
		return nil, err
	}
	c, pipe := j.call, j.input.pipe
	_ = pipe.SetWriteDeadline(time.Now().Add(inputTimeout)) // a closed pipe shows below
	n, err := pipe.WriteString(input.Text)
	result := &Result{JobID: id, Dir: c.work.Dir, Sandbox: string(c.config.Tier), Running: true}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		result.note("The job is not reading. Only the first %d bytes were sent.", n)
	case err != nil:
		return nil, unfit("takes no more input", "Get its output, or start it again.")
	case input.EOF:
		return result, pipe.Close()
	}
	return result, nil
}

// approveInput asks a person if the text could steer rights that they gave to one command.
func (j *job) approveInput(ctx context.Context, input Input) (err error) {
	const why = "The job has rights that were approved for its command alone, and input can steer it."
	c := j.call
	if !c.hasExtraRights() || j.input.trusted || input.Text == "" {
		return nil
	}
	answer := approval.No
	if input.Approver != nil {
		answer, err = input.Approver(ctx, approval.Question{
			Command: fmt.Sprintf("input to %s: %s", j.id, input.Text), Dir: c.work.Dir, Workspace: c.config.Root,
			Parts: []approval.Part{{Command: abridge(c.label), Rule: "input to " + j.id, Why: why}},
		})
	}
	if err == nil && answer != approval.Once && answer != approval.Session {
		return &Refusal{
			Reason: policy.ApprovalRequired, Detail: why,
			Suggestion: "The user has not approved it. Go on without it, or ask them what to do.",
		}
	}
	j.input.trusted = err == nil && answer == approval.Session
	return err
}

// hasExtraRights reports whether a person let the call do more than any other may. That
// includes running commands that nobody could foresee, as a shell that reads them does.
func (c *call) hasExtraRights() bool {
	plain := worker.Grant{ReadOnly: c.grant.ReadOnly, Reinit: c.grant.Reinit, Network: c.base.Network}
	unconfined := c.config.Tier == sandbox.None && len(c.approved.rules) > 0
	return c.grant != plain || c.wanted.size()+len(c.permitted) > 0 || c.approved.unknown || unconfined
}
