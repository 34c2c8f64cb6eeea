package ask

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/approval"
)

const (
	maxTokens       = 1024
	maxUnclaimed    = 256
	maxSessionRules = 4096
)

// memory holds what outlasts one request. Eviction is safe: the question is asked again.
type memory struct {
	tokens    *lru.Cache[token, time.Time] // and when each expires
	unclaimed *lru.Cache[call, *question]  // those for which no call is waiting
	rules     *lru.Cache[sessionRule, struct{}]

	mu      sync.Mutex
	waiting map[string]int // calls, by session
}

func newMemory() *memory {
	m := &memory{waiting: map[string]int{}}
	// New fails only for a size that is not positive.
	m.tokens, _ = lru.New[token, time.Time](maxTokens)
	m.unclaimed, _ = lru.New[call, *question](maxUnclaimed)
	m.rules, _ = lru.New[sessionRule, struct{}](maxSessionRules)
	return m
}

// A token lets one retry of a call with the given requestState answer our question. Our states
// are random and hold no data, so one that a client alters or replays approves nothing.
type token struct {
	call
	state    string
	approved bool // the state is that of the tool's own question, and the retry needs no answer
}

func (m *memory) issue(t token) {
	m.tokens.Add(t, time.Now().Add(answerTimeout).Round(0)) // on the wall clock, time spent suspended counts too
}

// redeem reports whether t was valid. It no longer is.
func (m *memory) redeem(t token) bool {
	expires, _ := m.tokens.Peek(t)
	return m.tokens.Remove(t) && time.Now().Before(expires)
}

// Issued reports whether a requestState claims to be ours, and so means nothing to the tool that is called.
func (p *Prompter) Issued(state string) bool { return strings.HasPrefix(state, p.statePrefix) }

// A sessionRule belongs to one tool, since another may run its commands elsewhere.
type sessionRule struct{ session, tool, rule string }

// AskForTool is Ask for a command that another server's tool runs, and remembers the answer Session.
// resume is for when that tool itself answers with input_required. It lets one retry of
// the call, with that state, go on without a second question.
func (p *Prompter) AskForTool(
	ctx context.Context, request mcp.CallToolRequest, q approval.Question,
) (o Outcome, resume func(state string)) {
	c := callOf(ctx, request, q)
	isNew := func(part approval.Part) bool {
		_, ok := p.rules.Get(sessionRule{c.session, q.Tool, part.Rule})
		return !ok
	}
	switch {
	case p.redeem(token{call: c, state: request.Params.RequestState, approved: true}):
		o = Outcome{Answer: approval.Once, Audit: "continues an approved call"}
	case !q.OnceOnly && !slices.ContainsFunc(q.Parts, isNew):
		o = Outcome{Answer: approval.Once, Audit: ApprovedForSession}
	default:
		o = p.Ask(ctx, request, q)
	}
	if o.Answer == approval.Session {
		for _, part := range q.Parts {
			p.rules.Add(sessionRule{c.session, q.Tool, part.Rule}, struct{}{})
		}
	}
	return o, func(state string) { p.issue(token{call: c, state: state, approved: true}) }
}

// EndSession forgets the rules that were approved for a session.
func (m *memory) EndSession(id string) {
	for _, rule := range m.rules.Keys() {
		if rule.session == id {
			m.rules.Remove(rule)
		}
	}
}

// A question was sent to the client. It outlives its call, since many clients
// give up on a call sooner than a person reads a question.
type question struct {
	ctx    context.Context // ends when an answer no longer counts
	cancel context.CancelFunc
	reply  chan reply // holds the reply until one call takes it
}

type reply struct {
	answer approval.Answer
	err    error
}

// claim takes over the question of a call that gave up, if it is open or has an unused yes.
func (m *memory) claim(c call) *question {
	if open, ok := m.unclaimed.Peek(c); ok && m.unclaimed.Remove(c) && open.ctx.Err() == nil {
		return open
	}
	return nil
}

// count adds n to the waiting calls of a session, and returns their number.
func (m *memory) count(session string, n int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting[session] += n; m.waiting[session] == 0 {
		delete(m.waiting, session)
	}
	return m.waiting[session]
}

// wait gets the answer of the approver or else the client, unless the session has too many open questions.
func (p *Prompter) wait(ctx context.Context, c call, q approval.Question) (approval.Answer, error) {
	defer p.count(c.session, -1)
	if p.count(c.session, 1) > p.MaxOpen {
		return approval.No, errBusy
	}
	approver := p.approver
	if approver == nil && p.Patience > 0 {
		return p.waitForClient(ctx, c, q)
	} else if approver == nil {
		approver = elicit
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := approver(ctx, q)
	return answer, errors.Join(err, ctx.Err())
}

// waitForClient asks through the client, and leaves the question open if the call must end first.
func (p *Prompter) waitForClient(ctx context.Context, c call, q approval.Question) (approval.Answer, error) {
	open := p.claim(c)
	if open == nil {
		open = &question{reply: make(chan reply, 1)}
		open.ctx, open.cancel = context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
		go func() {
			answer, err := elicit(open.ctx, q)
			if open.reply <- (reply{answer, err}); answer == approval.No {
				open.cancel() // a later call asks afresh
			}
		}()
	}
	select {
	case r := <-open.reply:
		if ctx.Err() == nil {
			open.cancel()
			return r.answer, r.err
		}
		open.reply <- r
	case <-ctx.Done():
	case <-time.After(p.Patience):
	}
	p.unclaimed.Add(c, open) // one that this displaces ends at its timeout
	return approval.No, errStillOpen
}
