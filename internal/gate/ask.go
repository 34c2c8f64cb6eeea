package gate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// ApprovedForSession is the audit log's note on a call that an earlier answer let run.
const ApprovedForSession = "approved for the session"

const (
	// DefaultMaxOpen leaves one of the five workers of mcp-go's stdio server free.
	DefaultMaxOpen = 4
	// answerTimeout is how long a question may stay on a screen.
	answerTimeout = 15 * time.Minute
)

// A Prompter asks questions. It is safe for concurrent use once its fields are set.
type Prompter struct {
	// Approver, if not nil, is asked in place of the client.
	Approver approval.Approver
	// ConfigPath is the file that "sinkguard approve" must be given, if any.
	ConfigPath string
	// MaxOpen is how many calls of one session may wait for an answer. Each holds
	// one of the server's workers, so further ones take the terminal path.
	MaxOpen int
	// Patience, if not 0, is how long a call waits for an answer through the client.
	// The question then stays open, as it does if the call is cancelled, and the
	// identical call gets its answer.
	Patience time.Duration

	stateDir    string
	stateDirErr error       // why there is no stateDir
	kept        *kept.Store // nil without a stateDir
	*memory
}

// NewPrompter returns a prompter whose terminal approvals live in stateDir, or in the
// default one if that is empty. approver may be nil.
func NewPrompter(stateDir string, approver approval.Approver) Prompter {
	p := Prompter{MaxOpen: DefaultMaxOpen, Approver: approver, stateDir: stateDir, memory: newMemory()}
	if stateDir == "" {
		p.stateDir, p.stateDirErr = workspace.StateDir()
	}
	if p.stateDirErr == nil {
		p.kept = kept.In(p.stateDir)
	}
	return p
}

// Inherit gives p the limit and the memory of outer, and its approver unless p has one.
// That is how the middleware's options reach the shell tools, which keep their own state_dir.
func (p *Prompter) Inherit(outer Prompter) {
	p.memory, p.MaxOpen = outer.memory, outer.MaxOpen
	if p.Approver == nil {
		p.Approver = outer.Approver
	}
	if workspace.Resolve(p.stateDir) == workspace.Resolve(outer.stateDir) {
		p.ConfigPath = outer.ConfigPath
	}
}

// Outcome is the result of asking. The call may run unless Answer is No.
type Outcome struct {
	Answer approval.Answer
	// Audit is the outcome for the audit log, such as "once by elicitation".
	Audit string
	// ApprovalID names the terminal approval that now waits, or that was used.
	ApprovalID string
	// Suggestion goes with a No. It says what the model should tell the user.
	Suggestion string
	// Always is the question's grant, if the answer is No.
	Always *approval.Grant
	// Input, if not nil, is an input_required result to return as it is. The
	// answer comes with the client's retry of the call.
	Input *mcp.CallToolResult
	// Waiting is set if the question is still on the person's screen.
	Waiting bool
}

var (
	errCannotAsk = errors.New("the client cannot ask")
	errBusy      = errors.New("too many questions are open")
	errStillOpen = errors.New("the question is still open")
	errNoAnswer  = errors.New("the question was dismissed")
)

// Ask gets an answer to q for the call in request, waiting for as long as ctx
// lets it. A terminal approval comes first, then the approver or else the
// client. Without a yes, q is left waiting for the terminal.
//
// An answer holds for exactly q and, if q names a Tool, the request's RawArguments.
// The answer is Session only if q offers it and the call has a session. It is never
// Always: Ask keeps the rule, and returns Once.
func (p *Prompter) Ask(ctx context.Context, request mcp.CallToolRequest, q approval.Question) Outcome {
	if ctx.Err() != nil {
		return Outcome{Audit: "call cancelled", Suggestion: "The call was cancelled before anyone was asked."}
	}
	c := bind(ctx, request, q)
	// From revision 2026-07-28, one process may serve many conversations.
	q.OnceOnly = q.OnceOnly || c.session == "" || isStateless(request)
	if q.Always != nil {
		if _, err := kept.Format(*q.Always); err != nil || p.kept == nil {
			q.Always = nil
		}
	}
	// A requestState is used up even if something else answers the call.
	solicited := p.redeem(token{c, request.Params.RequestState, false})
	if id, ok := p.takeApproval(c.key); ok {
		if open := p.claim(c); open != nil {
			open.cancel()
		}
		return Outcome{Answer: approval.Once, ApprovalID: id, Audit: "once by terminal"}
	}

	var answer approval.Answer
	var err error
	by := " by elicitation"
	switch {
	case p.Approver != nil:
		by = " by approver"
		answer, err = p.wait(ctx, c, q)
	case !canElicit(ctx, request):
		err = errCannotAsk
	case !isStateless(request):
		answer, err = p.wait(ctx, c, q)
	case solicited:
		answer, err = readAnswer(server.ElicitationResponse(request.Params.InputResponses, inputKey))
	default:
		state := p.statePrefix + rand.Text()
		p.issue(token{c, state, false})
		input := server.NewInputRequestBuilder(state).Elicit(inputKey, form(q)).ToolResult()
		return Outcome{Input: input, Audit: "asked" + by, Always: q.Always}
	}

	switch stillOpen := errors.Is(err, errStillOpen); {
	case stillOpen && ctx.Err() != nil:
		return p.queue(c.key, q, adviceOpen, "call cancelled while asked"+by)
	case stillOpen:
		return p.queue(c.key, q, adviceOpen, "still asked"+by)
	case ctx.Err() != nil:
		return Outcome{Audit: "call cancelled while asked" + by,
			Suggestion: "The call was cancelled before the user answered."}
	case errors.Is(err, errCannotAsk), errors.Is(err, errBusy):
		return p.queue(c.key, q, adviceNotAsked, "not asked: "+err.Error())
	case err != nil:
		return p.queue(c.key, q, adviceDeclined, "unanswered"+by)
	case answer < approval.Once || answer > approval.Always:
		return p.queue(c.key, q, adviceDeclined, "declined"+by)
	case answer == approval.Session && q.OnceOnly, answer == approval.Always && q.Always == nil:
		answer = approval.Once
	}
	if p.stateDirErr == nil {
		ApprovalsIn(p.stateDir).Withdraw(c.key)
	}
	if answer != approval.Always {
		return Outcome{Answer: answer, Audit: answer.String() + by}
	}
	if _, err := p.kept.Keep(*q.Always); err != nil {
		return Outcome{Answer: approval.Once, Audit: "once" + by + ", as the rule could not be kept"}
	}
	return Outcome{Answer: approval.Once, Audit: "always" + by}
}

// SessionID returns the id of the MCP session of ctx, or "" if it has none.
func SessionID(ctx context.Context) string {
	if session := server.ClientSessionFromContext(ctx); session != nil {
		return session.SessionID()
	}
	return ""
}

// A binding is all that an answer is bound to.
type binding struct{ session, key string }

func bind(ctx context.Context, request mcp.CallToolRequest, q approval.Question) binding {
	var arguments jsontext.Value
	if q.Tool != "" {
		// Spacing and the order of keys do not count. Numbers keep their spelling.
		arguments = jsontext.Value(request.Params.RawArguments).Clone()
		_ = arguments.Format(jsontext.ReorderRawObjects(true)) // on failure it stays as it was sent
	}
	grant, _ := json.Marshal(q.Always) // plain data
	// %q keeps the fields apart, and bytes that are not UTF-8 distinct.
	text := fmt.Appendf(nil, "%q %q %q %q %q %q %q %s%s",
		q.Command, q.Dir, q.Workspace, q.Server, q.Tool, q.Parts, q.Extras, grant, []byte(arguments))
	return binding{SessionID(ctx), fmt.Sprintf("%x", sha256.Sum256(text))}
}

const (
	maxTokens       = 1024
	maxUnclaimed    = 256
	maxSessionRules = 4096
)

// memory holds what outlasts one request. Eviction is safe: the question is asked again.
type memory struct {
	statePrefix string // of each requestState that it issues

	tokens    *lru.Cache[token, time.Time]   // and when each expires
	unclaimed *lru.Cache[binding, *question] // those for which no call is waiting
	rules     *lru.Cache[sessionRule, struct{}]

	mu      sync.Mutex
	waiting map[string]int // calls, by session
}

func newMemory() *memory {
	m := &memory{statePrefix: "sinkguard-" + rand.Text()[:8] + "-", waiting: map[string]int{}}
	// New fails only for a size that is not positive.
	m.tokens, _ = lru.New[token, time.Time](maxTokens)
	m.unclaimed, _ = lru.New[binding, *question](maxUnclaimed)
	m.rules, _ = lru.New[sessionRule, struct{}](maxSessionRules)
	return m
}

// A token lets one retry of a call with the given requestState answer our question. Our states
// are random and hold no data, so one that a client alters or replays approves nothing.
type token struct {
	binding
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

// A sessionRule belongs to one tool, since another may run its commands elsewhere.
type sessionRule struct{ session, tool, rule string }

// approveRules remembers the answer Session to a question about another server's tool.
func (m *memory) approveRules(session string, q approval.Question) {
	for _, part := range q.Parts {
		m.rules.Add(sessionRule{session, q.Tool, part.Rule}, struct{}{})
	}
}

func (m *memory) isApproved(session string, q approval.Question) bool {
	return !q.OnceOnly && !slices.ContainsFunc(q.Parts, func(part approval.Part) bool {
		_, ok := m.rules.Get(sessionRule{session, q.Tool, part.Rule})
		return !ok
	})
}

// EndSession forgets the rules that were approved for a session.
func (m *memory) EndSession(id string) {
	for _, rule := range m.rules.Keys() {
		if rule.session == id {
			m.rules.Remove(rule)
		}
	}
}
