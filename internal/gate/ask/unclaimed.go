package ask

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sinkguard/sinkguard/approval"
)

// maxUnclaimed bounds the questions that have outlived their calls.
const maxUnclaimed = 256

var errStillOpen = errors.New("the question is still open")

// A clientQuestion was sent to the client. It outlives its call, since many clients
// give up on a call sooner than a person reads a question.
type clientQuestion struct {
	ctx    context.Context // ends when an answer no longer counts
	cancel context.CancelFunc

	done   chan struct{} // closed once answer and err are set
	answer approval.Answer
	err    error
}

// stands reports whether the question is open, or has a yes that nobody has used.
func (c *clientQuestion) stands() bool {
	select {
	case <-c.done:
		return c.ctx.Err() == nil && c.err == nil && c.answer != approval.No
	default:
		return c.ctx.Err() == nil
	}
}

// waitForClient asks through the client, or takes over the same question from a call
// that gave up. One answer serves one call.
func (p *Prompter) waitForClient(
	ctx context.Context, session, key string, q approval.Question,
) (approval.Answer, error) {
	if !p.open.enter(session, p.MaxOpen) {
		return approval.No, errBusy
	}
	defer p.open.leave(session)
	c := p.unclaimed.take(session + key)
	if c == nil {
		c = &clientQuestion{done: make(chan struct{})}
		c.ctx, c.cancel = context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
		go func() {
			defer close(c.done)
			c.answer, c.err = elicit(c.ctx, q)
		}()
	}
	select {
	case <-c.done:
		if ctx.Err() == nil {
			c.cancel()
			return c.answer, c.err
		}
	case <-ctx.Done():
	case <-time.After(p.Patience):
	}
	p.unclaimed.put(session+key, c)
	return approval.No, errStillOpen
}

// unclaimed holds the questions for which no call is waiting, by session and key.
type unclaimed struct {
	mu    sync.Mutex
	table *simplelru.LRU[string, *clientQuestion]
}

func newUnclaimed() *unclaimed {
	table, _ := simplelru.NewLRU[string, *clientQuestion](maxUnclaimed, nil) // the size is positive
	return &unclaimed{table: table}
}

func (u *unclaimed) put(key string, c *clientQuestion) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.table.Add(key, c) // one that this displaces ends at its timeout
}

// take removes a question, and returns it if it still stands.
func (u *unclaimed) take(key string) *clientQuestion {
	u.mu.Lock()
	defer u.mu.Unlock()
	c, ok := u.table.Peek(key)
	if !ok {
		return nil
	}
	if u.table.Remove(key); !c.stands() {
		c.cancel()
		return nil
	}
	return c
}

// drop closes a question that was answered elsewhere.
func (u *unclaimed) drop(key string) {
	if c := u.take(key); c != nil {
		c.cancel()
	}
}
