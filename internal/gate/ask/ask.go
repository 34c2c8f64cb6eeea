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
	"github.com/sinkguard/sinkguard/internal/gate/pending"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// DefaultMaxOpen leaves one of the five workers of mcp-go's stdio server free.
	DefaultMaxOpen = 4
	// answerTime is how long a question may stay on a screen.
	answerTime = 15 * time.Minute
)

// The ways in which a person is reached.
const (
	viaElicitation = "elicitation"
	viaTerminal    = "terminal"
	viaApprover    = "approver"
)

// ForTheSession is the audit log's note on a call that an earlier answer let run.
const ForTheSession = "approved for the session"

// A Desk asks questions. It is safe for concurrent use once its fields are set.
type Desk struct {
	// ConfigPath is the file that "sinkguard approve" must be given, if any.
	ConfigPath string
	// MaxOpen is how many calls of one session may wait for an answer. Each holds
	// one of the server's workers, so further ones take the terminal path.
	MaxOpen int

	stateDir string
	noStore  error // why there is no stateDir
	custom   approval.Approver
	states   *states
	open     *openQuestions
}

// New returns a desk whose terminal approvals live in stateDir, or in the
// default one if that is empty. custom may be nil.
func New(stateDir string, custom approval.Approver) *Desk {
	d := &Desk{MaxOpen: DefaultMaxOpen, stateDir: stateDir, custom: custom, states: newStates(), open: new(openQuestions)}
	if stateDir == "" {
		d.stateDir, d.noStore = workspace.StateDir()
	}
	return d
}

type outerKey struct{}

// Attach returns a context in which other desks follow d: they share its bound
// on open questions, and use its approver unless they have one. That is how the
// middleware's options reach the shell tools, which keep their own state_dir.
func (d *Desk) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, outerKey{}, d)
}

// under returns d as it is to act in ctx.
func (d *Desk) under(ctx context.Context) *Desk {
	outer, _ := ctx.Value(outerKey{}).(*Desk)
	if outer == nil {
		return d
	}
	merged := *d
	merged.open, merged.MaxOpen = outer.open, outer.MaxOpen
	if d.custom == nil {
		merged.custom = outer.custom
	}
	if workspace.Resolve(d.stateDir) == workspace.Resolve(outer.stateDir) {
		merged.ConfigPath = outer.ConfigPath
	}
	return &merged
}

// Outcome is what became of a question. The call may run unless Answer is No.
type Outcome struct {
	Answer approval.Answer
	// ApprovalID names the terminal approval that now waits, or that was used.
	ApprovalID string
	// Suggestion goes with a No. It says what the model should tell the user.
	Suggestion string
	// Input, if not nil, is an input_required result to return as it is. The
	// answer comes with the client's retry of the call.
	Input *mcp.CallToolResult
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
// The answer is Session only if q offers it and the call has a session.
func (d *Desk) Ask(ctx context.Context, request mcp.CallToolRequest, q approval.Question) Outcome {
	if ctx.Err() != nil {
		return Outcome{Audit: "call cancelled", Suggestion: "The call was cancelled before anyone was asked."}
	}
	d = d.under(ctx)
	key, session := Key(request, q), SessionID(ctx)
	q.OnceOnly = q.OnceOnly || session == ""
	// A state is spent even if something else answers the call.
	solicited := d.states.redeem(request.Params.RequestState, session, key)
	if d.noStore == nil {
		if id, ok := pending.In(d.stateDir).Take(key); ok {
			return Outcome{Answer: approval.Once, ApprovalID: id, Via: viaTerminal, Audit: "once by " + viaTerminal}
		}
	}

	var answer approval.Answer
	var err error
	via := viaElicitation
	switch {
	case d.custom != nil:
		via = viaApprover
		answer, err = d.wait(ctx, session, q, d.custom)
	case !canElicit(ctx, request):
		err = errCannotAsk
	case !isStateless(request):
		answer, err = d.wait(ctx, session, q, elicit)
	case solicited:
		answer, err = readAnswer(server.ElicitationResponse(request.Params.InputResponses, inputKey))
	default:
		input := server.NewInputRequestBuilder(d.states.issue(session, key)).Elicit(inputKey, form(q)).ToolResult()
		return Outcome{Input: input, Via: via, Audit: "asked by " + via}
	}

	switch {
	case ctx.Err() != nil:
		return Outcome{Via: via, Audit: "call cancelled while asked by " + via, Suggestion: "The call was cancelled before the user answered."}
	case errors.Is(err, errCannotAsk), errors.Is(err, errBusy):
		return d.file(key, q, Outcome{Audit: "not asked: " + err.Error()})
	case err != nil:
		return d.file(key, q, Outcome{Via: via, Audit: "unanswered by " + via})
	case answer != approval.Once && answer != approval.Session:
		return d.file(key, q, Outcome{Via: via, Audit: "declined by " + via})
	case q.OnceOnly:
		answer = approval.Once
	}
	if d.noStore == nil {
		_ = pending.In(d.stateDir).Withdraw(key) // what stays behind expires
	}
	return Outcome{Answer: answer, Via: via, Audit: answer.String() + " by " + via}
}

// SessionID returns the id of the MCP session of ctx, or "" if it has none.
func SessionID(ctx context.Context) string {
	if session := server.ClientSessionFromContext(ctx); session != nil {
		return session.SessionID()
	}
	return ""
}

// Issued reports whether a requestState claims to come from this desk, and so
// means nothing to the tool that is called.
func (d *Desk) Issued(state string) bool { return strings.HasPrefix(state, d.states.prefix) }
