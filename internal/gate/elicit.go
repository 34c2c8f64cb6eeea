package gate

import (
	"context"
	"errors"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
)

// inputKey names our question in inputRequests, and its answer in inputResponses.
const inputKey = "sinkguard_approval"

// isStateless reports whether a request is of revision 2026-07-28 or later.
func isStateless(request mcp.CallToolRequest) bool {
	return mcp.IsModernProtocol(request.Params.Meta.ProtocolVersion())
}

// canElicit reports whether the client behind a request can show it a form.
func canElicit(ctx context.Context, request mcp.CallToolRequest) bool {
	var c *mcp.ClientCapabilities
	if isStateless(request) {
		if request.Params.Task == nil { // a call that starts a task cannot be answered with input_required
			c = request.Params.Meta.ClientCapabilities()
		}
	} else if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		c = new(session.GetClientCapabilities())
	}
	// A capability that names no mode, as in 2025-06-18, means forms.
	return c != nil && c.Elicitation != nil && (c.Elicitation.Form != nil || c.Elicitation.URL == nil)
}

// elicit asks with a request to the client, as revisions before 2026-07-28 do.
func elicit(ctx context.Context, q approval.Question) (approval.Answer, error) {
	session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithElicitation)
	if !ok {
		return approval.No, errCannotAsk
	}
	q.Always = nil // these revisions have sessions
	result, err := session.RequestElicitation(ctx, mcp.ElicitationRequest{
		Request: mcp.Request{Method: string(mcp.MethodElicitationCreate)},
		Params:  form(q),
	})
	if err != nil {
		return approval.No, err
	}
	answer, err := readAnswer(result)
	if answer == approval.Always {
		return approval.Once, nil
	}
	return answer, err
}

// form keeps to what a client of revision 2025-06-18 can show. The scope is required
// and has no default, so that a client cannot approve without a person's choice.
func form(q approval.Question) mcp.ElicitationParams {
	scopes, description := []string{"once"}, "once: this call only."
	if q.Title != "" {
		description = "once: yes, as the question describes."
	}
	if !q.OnceOnly {
		scopes = append(scopes, "session")
		description += " session: also stop asking about these rules until this session ends."
	}
	if q.Always != nil {
		scopes = append(scopes, "always")
		description += " always: also keep a rule. " + kept.Describe(*q.Always)
	}
	return mcp.ElicitationParams{
		Message: q.String(),
		RequestedSchema: map[string]any{
			"type": "object",
			"properties": map[string]any{
				"scope": map[string]any{"type": "string", "title": "Allow", "description": description, "enum": scopes},
			},
			"required": []string{"scope"},
		},
	}
}

func readAnswer(result *mcp.ElicitationResult) (approval.Answer, error) {
	switch {
	case result != nil && result.Action == mcp.ElicitationResponseActionDecline:
		return approval.No, nil
	case result == nil || result.Action != mcp.ElicitationResponseActionAccept:
		return approval.No, errNoAnswer
	}
	content, _ := result.Content.(map[string]any)
	for answer := approval.Once; answer <= approval.Always; answer++ {
		if content["scope"] == answer.String() {
			return answer, nil
		}
	}
	return approval.No, errNoAnswer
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
func (m *memory) claim(c binding) *question {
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
func (p *Prompter) wait(ctx context.Context, c binding, q approval.Question) (approval.Answer, error) {
	defer p.count(c.session, -1)
	if p.count(c.session, 1) > p.MaxOpen {
		return approval.No, errBusy
	}
	approver := p.Approver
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
func (p *Prompter) waitForClient(ctx context.Context, c binding, q approval.Question) (approval.Answer, error) {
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
