package ask

import (
	"context"
	"errors"
	"sync"

	"github.com/sinkguard/sinkguard/approval"
)

// wait runs an approver with a timeout, unless the session has too many open questions.
func (p *Prompter) wait(ctx context.Context, session string, q approval.Question,
	approver approval.Approver) (approval.Answer, error) {
	if !p.open.enter(session, p.MaxOpen) {
		return approval.No, errBusy
	}
	defer p.open.leave(session)
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := approver(ctx, q)
	return answer, errors.Join(err, ctx.Err())
}

// openQuestions counts the calls that wait for an answer.
type openQuestions struct {
	mu        sync.Mutex
	bySession map[string]int
}

func (o *openQuestions) enter(session string, limit int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bySession[session] >= limit {
		return false
	}
	if o.bySession == nil {
		o.bySession = map[string]int{}
	}
	o.bySession[session]++
	return true
}

func (o *openQuestions) leave(session string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bySession[session]--; o.bySession[session] == 0 {
		delete(o.bySession, session)
	}
}
