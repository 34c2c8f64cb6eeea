// Package ask puts a question to a person: through a library user's approver,
// through the MCP client in either protocol era, or by way of a terminal.
//
// Nothing in a tool call can say yes. An answer counts only if it replies to a
// question that this process sent, or was given with "sinkguard approve".
package ask

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/gate/pending"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// DefaultMaxOpen leaves one of the five workers of mcp-go's stdio server free.
	DefaultMaxOpen = 4
	// answerTimeout is how long a question may stay on a screen.
	answerTimeout = 15 * time.Minute
)

// The channels through which a person is asked.
const (
	viaElicitation = "elicitation"
	viaTerminal    = "terminal"
	viaApprover    = "approver"
)

// ApprovedForSession is the audit log's note on a call that an earlier answer let run.
const ApprovedForSession = "approved for the session"

// A Prompter asks questions. It is safe for concurrent use once its fields are set.
type Prompter struct {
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
	approver    approval.Approver
	states      *states
	open        *openQuestions
	unclaimed   *unclaimed
}

// New returns a prompter whose terminal approvals live in stateDir, or in the
// default one if that is empty. custom may be nil.
func New(stateDir string, approver approval.Approver) *Prompter {
	p := &Prompter{MaxOpen: DefaultMaxOpen, stateDir: stateDir, approver: approver, states: newStates(),
		open: new(openQuestions)}
	p.unclaimed = newUnclaimed()
	if stateDir == "" {
		p.stateDir, p.stateDirErr = workspace.StateDir()
	}
	if p.stateDirErr == nil {
		p.kept = kept.In(p.stateDir)
	}
	return p
}

// Kept returns the store of kept rules in the prompter's state directory. It is nil
// for a nil prompter.
func (p *Prompter) Kept() *kept.Store {
	if p == nil {
		return nil
	}
	return p.kept
}

type outerKey struct{}

// Attach returns a context in which other prompters inherit from p: they share its
// limit on open questions, and use its approver unless they have one. That is how
// the middleware's options reach the shell tools, which keep their own state_dir.
func (p *Prompter) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, outerKey{}, p)
}

// inherit returns p with the settings of the prompter that is attached to ctx, if any.
func (p *Prompter) inherit(ctx context.Context) *Prompter {
	outer, _ := ctx.Value(outerKey{}).(*Prompter)
	if outer == nil {
		return p
	}
	merged := *p
	merged.open, merged.MaxOpen = outer.open, outer.MaxOpen
	if p.approver == nil {
		merged.approver = outer.approver
	}
	if workspace.Resolve(p.stateDir) == workspace.Resolve(outer.stateDir) {
		merged.ConfigPath = outer.ConfigPath
	}
	return &merged
}

// Outcome is the result of asking. The call may run unless Answer is No.
type Outcome struct {
	Answer approval.Answer
	// ApprovalID names the terminal approval that now waits, or that was used.
	ApprovalID string
	// Suggestion goes with a No. It says what the model should tell the user.
	Suggestion string
	// Input, if not nil, is an input_required result to return as it is. The
	// answer comes with the client's retry of the call.
	Input *mcp.CallToolResult
	// Always is the question's grant, if the answer is No.
	Always *approval.Grant
	// Waiting is set if the question is still on the person's screen.
	Waiting bool
	// Via is how the person was reached. It is empty if nobody was.
	Via string

	// Audit is the outcome for the audit log, such as "once by elicitation".
	Audit string
}

var (
	errCannotAsk = errors.New("the client cannot ask")
	errBusy      = errors.New("too many questions are open")
)

// Ask gets an answer to q for the call in request, waiting for as long as ctx
// lets it. A terminal approval comes first, then the approver or else the
// client. Without a yes, q is left waiting for the terminal.
//
// An answer holds for exactly q and, if q names a Tool, the request's arguments.
// The answer is Session only if q offers it and the call has a session. It is never
// Always: Ask keeps the rule, and returns Once.
func (p *Prompter) Ask(ctx context.Context, request mcp.CallToolRequest, q approval.Question) Outcome {
	if ctx.Err() != nil {
		return Outcome{Audit: "call cancelled", Suggestion: "The call was cancelled before anyone was asked."}
	}
	p = p.inherit(ctx)
	key, session := Key(request, q), SessionID(ctx)
	// From revision 2026-07-28, one process may serve many conversations.
	q.OnceOnly = q.OnceOnly || session == "" || isStateless(request)
	if q.Always != nil {
		if _, err := kept.Format(*q.Always); err != nil || p.kept == nil {
			q.Always = nil
		}
	}
	// A requestState is used up even if something else answers the call.
	solicited := p.states.redeem(request.Params.RequestState, session, key)
	if p.stateDirErr == nil {
		if id, ok := pending.In(p.stateDir).Take(key); ok {
			p.unclaimed.drop(session + key)
			return Outcome{Answer: approval.Once, ApprovalID: id, Via: viaTerminal, Audit: "once by " + viaTerminal}
		}
	}

	var answer approval.Answer
	var err error
	via := viaElicitation
	switch {
	case p.approver != nil:
		via = viaApprover
		answer, err = p.wait(ctx, session, q, p.approver)
	case !canElicit(ctx, request):
		err = errCannotAsk
	case !isStateless(request) && p.Patience > 0:
		answer, err = p.waitForClient(ctx, session, key, q)
	case !isStateless(request):
		answer, err = p.wait(ctx, session, q, elicit)
	case solicited:
		answer, err = readAnswer(server.ElicitationResponse(request.Params.InputResponses, inputKey))
	default:
		input := server.NewInputRequestBuilder(p.states.issue(session, key)).Elicit(inputKey, form(q)).ToolResult()
		return Outcome{Input: input, Via: via, Audit: "asked by " + via, Always: q.Always}
	}

	switch {
	case errors.Is(err, errStillOpen) && ctx.Err() != nil:
		return p.queue(key, q, Outcome{Via: via, Waiting: true, Audit: "call cancelled while asked by " + via})
	case errors.Is(err, errStillOpen):
		return p.queue(key, q, Outcome{Via: via, Waiting: true, Audit: "still asked by " + via})
	case ctx.Err() != nil:
		return Outcome{Via: via, Audit: "call cancelled while asked by " + via,
			Suggestion: "The call was cancelled before the user answered."}
	case errors.Is(err, errCannotAsk), errors.Is(err, errBusy):
		return p.queue(key, q, Outcome{Audit: "not asked: " + err.Error()})
	case err != nil:
		return p.queue(key, q, Outcome{Via: via, Audit: "unanswered by " + via})
	case answer != approval.Once && answer != approval.Session && answer != approval.Always:
		return p.queue(key, q, Outcome{Via: via, Audit: "declined by " + via})
	case answer == approval.Session && q.OnceOnly, answer == approval.Always && q.Always == nil:
		answer = approval.Once
	}
	audit := answer.String() + " by " + via
	if answer == approval.Always {
		if _, err := p.kept.Keep(*q.Always); err != nil {
			audit = "once by " + via + ", as the rule could not be kept"
		}
		answer = approval.Once
	}
	if p.stateDirErr == nil {
		_ = pending.In(p.stateDir).Withdraw(key) // what stays behind expires
	}
	return Outcome{Answer: answer, Via: via, Audit: audit}
}

// SessionID returns the id of the MCP session of ctx, or "" if it has none.
func SessionID(ctx context.Context) string {
	if session := server.ClientSessionFromContext(ctx); session != nil {
		return session.SessionID()
	}
	return ""
}

// Issued reports whether a requestState claims to come from this prompter, and so
// means nothing to the tool that is called.
func (p *Prompter) Issued(state string) bool { return strings.HasPrefix(state, p.states.prefix) }
