package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/ask"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
)

// A PendingCall is a call that may go on only if a person approves it.
type PendingCall struct {
	gate *Gate
	finding
}

// An ApprovalResult says whether to forward a pending call or to reply to it.
type ApprovalResult struct {
	// Reply answers the call in the tool's place: a refusal, or the question as
	// an input_required result. It is nil if the call may go on.
	Reply *mcp.CallToolResult
	// Strip says that the request's requestState and inputResponses answer our
	// question, and are not for the tool.
	Strip bool
	// Resume is for when the tool itself answers with input_required. It lets one
	// retry of the call, with that state, go on without a second question.
	Resume func(state string)
	// ForSession says that the answer holds until the session ends.
	ForSession bool
}

// Ask gets a person's answer and records the call. It may block until ctx ends.
func (c *PendingCall) Ask(ctx context.Context, request mcp.CallToolRequest) ApprovalResult {
	g, approved := c.gate, c.gate.approvals()
	q := *c.Question
	q.Server, q.Tool, q.Arguments = g.Server, c.tool, otherArguments(c.arguments, q.Command)
	q.OnceOnly = q.OnceOnly || len(q.Parts) == 0 ||
		slices.ContainsFunc(q.Parts, func(p approval.Part) bool { return p.Rule == "" })
	if q.Always != nil {
		grant := *q.Always
		grant.Server, grant.Tool, q.Always = g.Server, c.tool, &grant
	}
	state := request.Params.RequestState
	// Bind the answer to the arguments that were judged.
	request.Params.Arguments, request.Params.RawArguments = nil, c.arguments
	session, key := ask.SessionID(ctx), ask.Key(request, q)

	outcome := ask.Outcome{Answer: approval.Once}
	switch {
	case approved.retries.Redeem(retry{session, key, state}):
		outcome.Audit = "continues an approved call"
	case approved.covers(session, q):
		outcome.Audit = ask.ApprovedForSession
	default:
		outcome = g.Prompter.Ask(ctx, request, q)
	}
	if outcome.Answer == approval.Session {
		approved.remember(session, q)
	}

	d := c.Decision
	d.Allowed, d.Always = outcome.Answer != approval.No, outcome.Always
	audit.Asked(g.Audit, audit.Call{Server: g.Server, Tool: c.tool, Arguments: c.arguments}, d, outcome.Audit,
		outcome.ApprovalID)
	switch {
	case d.Allowed:
		return ApprovalResult{
			Strip: g.Prompter.Issued(state), ForSession: outcome.Answer == approval.Session,
			Resume: func(next string) { approved.retries.Issue(retry{session, key, next}) },
		}
	case outcome.Input != nil:
		return ApprovalResult{Reply: outcome.Input}
	}
	g.warn(c.finding)
	d.FixHints = []string{outcome.Suggestion}
	return ApprovalResult{Reply: refusal(d, outcome.ApprovalID)}
}

// Refuse records and refuses the call without asking.
func (c *PendingCall) Refuse() *mcp.CallToolResult { return c.gate.conclude(c.finding) }

// run asks, and on a yes hands the call to next.
func (c *PendingCall) run(ctx context.Context, request mcp.CallToolRequest,
	next server.ToolHandlerFunc) (*mcp.CallToolResult, error) {
	asked := c.Ask(ctx, request)
	if asked.Reply != nil {
		return asked.Reply, nil
	}
	if asked.Strip {
		request.Params.MultiRoundTripParams = mcp.MultiRoundTripParams{}
	}
	result, err := next(ctx, request)
	if err == nil && result.NeedsInput() {
		asked.Resume(result.RequestState)
	}
	return result, err
}

// otherArguments shows what a call holds beside its command. Each value is
// shortened on its own, so that a long one does not hide the next.
func otherArguments(arguments []byte, command string) string {
	const maxValue, maxAll = 300, 4000
	var members map[string]json.RawMessage
	if json.Unmarshal(arguments, &members) != nil {
		return ""
	}
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		if json.Unmarshal(members[name], &text) != nil || text != command {
			shown = append(shown,
				fmt.Sprintf("%q: %s", shorten(name, maxValue), shorten(string(members[name]), maxValue)))
		}
	}
	return shorten(strings.Join(shown, ", "), maxAll)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}

const maxSessionRules = 4096

// approvals holds the answers that outlast one request. Eviction is safe: the
// question is asked again.
type approvals struct {
	rules   *lru.Cache[sessionRule, struct{}]
	retries ask.Tokens[retry]
}

// A sessionRule belongs to one tool, since another may run its commands elsewhere.
type sessionRule struct{ session, tool, rule string }

type retry struct{ session, key, state string }

func (g *Gate) approvals() *approvals {
	g.once.Do(func() {
		// New fails only for a size that is not positive.
		g.memory.rules, _ = lru.New[sessionRule, struct{}](maxSessionRules)
		g.memory.retries = ask.NewTokens[retry]()
	})
	return &g.memory
}

func (m *approvals) remember(session string, q approval.Question) {
	for _, part := range q.Parts {
		m.rules.Add(sessionRule{session, q.Tool, part.Rule}, struct{}{})
	}
}

func (m *approvals) covers(session string, q approval.Question) bool {
	return !q.OnceOnly && !slices.ContainsFunc(q.Parts, func(part approval.Part) bool {
		_, ok := m.rules.Get(sessionRule{session, q.Tool, part.Rule})
		return !ok
	})
}

// EndSession forgets the rules that were approved for a session.
func (g *Gate) EndSession(id string) {
	rules := g.approvals().rules
	for _, rule := range rules.Keys() {
		if rule.session == id {
			rules.Remove(rule)
		}
	}
}
