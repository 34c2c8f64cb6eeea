// Package gate screens a call with a guard, asks a person if need be, writes the
// audit record and builds the refusal. The proxy and the middleware both use it.
//
// Nothing in a tool call can say yes. An answer counts only if it replies to a
// question that this process sent, or was given with "sinkguard approve".
package gate

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

// Gate screens the calls to one server. It is safe for concurrent use as long
// as its fields do not change.
type Gate struct {
	Guard  func() *sink.Guard // returns the configured guard, for each call
	Server string             // the server's name in records and in kept rules
	Audit  *zap.Logger        // gets a record of every call; may be nil
	Log    *zap.Logger        // gets a warning for every finding; may be nil
	Prompter

	derived atomic.Pointer[derivedGuard]
}

// A derivedGuard is a configured guard with kept rules applied.
type derivedGuard struct {
	base, guard *sink.Guard
	rules       []kept.Rule
}

// CurrentGuard returns the guard with the rules that are kept for the server right now.
func (g *Gate) CurrentGuard() *sink.Guard {
	base := g.Guard()
	if g.Server == "" {
		return base
	}
	rules := g.kept.Rules()
	sameID := func(a, b kept.Rule) bool { return a.ID == b.ID }
	if d := g.derived.Load(); d != nil && d.base == base && slices.EqualFunc(d.rules, rules, sameID) {
		return d.guard
	}
	guard := WithKept(base, g.Server, rules, g.Log)
	g.derived.Store(&derivedGuard{base, guard, rules})
	return guard
}

// WithKept returns guard with those of rules that are for the named server's tools. log may be nil.
func WithKept(guard *sink.Guard, server string, rules []kept.Rule, log *zap.Logger) *sink.Guard {
	for _, rule := range rules {
		if rule.Server != server || rule.Tool == "" {
			continue
		}
		if next, err := guard.With(rule.Grant); err == nil {
			guard = next
		} else if log != nil {
			log.Warn("a kept rule is ignored", zap.String("rule", rule.ID), zap.Error(err))
		}
	}
	return guard
}

// Screen judges a call, given its arguments as raw JSON. It returns the refusal
// to answer with, or else a call that waits for approval, which is recorded
// once it is answered. If both are nil the call may go on.
func (g *Gate) Screen(tool string, arguments []byte) (*mcp.CallToolResult, *PendingCall) {
	return g.screen(finding{g.CurrentGuard().Check(tool, arguments), tool, arguments})
}

func (g *Gate) screen(f finding) (*mcp.CallToolResult, *PendingCall) {
	if f.Question != nil {
		return nil, g.Pending(f.tool, f.arguments, f.Decision)
	}
	return g.conclude(f), nil
}

// Pending returns a call that waits for the answer to d.Question, which must be set.
func (g *Gate) Pending(tool string, arguments []byte, d sink.Decision) *PendingCall {
	return &PendingCall{g, finding{d, tool, bytes.Clone(arguments)}}
}

// Refuse records a call that is refused for a reason other than its arguments, and
// returns the refusal to answer with.
func (g *Gate) Refuse(tool string, arguments []byte, d sink.Decision) *mcp.CallToolResult {
	d.Allowed = false
	return g.conclude(finding{d, tool, arguments})
}

// Watched records a finding in a program that the server was about to start for a call to tool.
// value is the text at fault, if known. late says that the client no longer waits for that call.
func (g *Gate) Watched(tool string, d sink.Decision, value string, late bool) {
	audit.Watched(g.Audit, g.Server, tool, d, value, late)
	message := "--watch stopped a program: "
	if d.Allowed {
		message = "warn mode let a program start that --watch would stop: "
	}
	g.warn(message+d.Detail, tool, zap.String("verdict", string(d.Verdict)))
}

// A finding is a decision together with the call that it is about.
type finding struct {
	sink.Decision
	tool      string
	arguments []byte
}

// conclude records and logs f, and returns its refusal, or nil if the call may run.
func (g *Gate) conclude(f finding) *mcp.CallToolResult {
	audit.Screened(g.Audit, g.call(f), f.Decision)
	g.log(f)
	if f.Allowed {
		return nil
	}
	return g.Refusal(f.Decision)
}

func (g *Gate) call(f finding) audit.Call {
	return audit.Call{Server: g.Server, Tool: f.tool, Arguments: f.arguments}
}

func (g *Gate) log(f finding) {
	if f.Verdict == sink.Allow {
		return
	}
	message := "refused a tool call"
	if f.Allowed {
		message = "warn mode logged an argument that deny mode would refuse"
	}
	g.warn(message, f.tool,
		zap.String("argument", f.Argument), zap.String("token", f.Token), zap.String("verdict", string(f.Verdict)))
}

func (g *Gate) warn(message, tool string, fields ...zap.Field) {
	if g.Log != nil {
		where := []zap.Field{zap.String("server", g.Server), zap.String("tool", argshape.Printable([]byte(tool)))}
		g.Log.Warn(message, append(where, fields...)...)
	}
}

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
	// Resume takes the state of an input_required result of the tool's own, to let its retry through.
	Resume func(state string)
	// ForSession says that the answer holds until the session ends.
	ForSession bool
}

// Ask gets a person's answer and records the call. It may block until ctx ends.
func (c *PendingCall) Ask(ctx context.Context, request mcp.CallToolRequest) ApprovalResult {
	g, q, d := c.gate, c.question(), c.Decision
	request.Params.RawArguments = c.arguments // the answer is bound to those that were judged
	bound, state := bind(ctx, request, q), request.Params.RequestState
	outcome := Outcome{Answer: approval.Once}
	switch {
	case g.redeem(token{bound, state, true}):
		outcome.Audit = "continues an approved call"
	case g.isApproved(bound.session, q):
		outcome.Audit = ApprovedForSession
	default:
		outcome = g.Ask(ctx, request, q)
	}
	if outcome.Answer == approval.Session {
		g.approveRules(bound.session, q)
	}

	d.Allowed, d.Always = outcome.Answer != approval.No, outcome.Always
	audit.Asked(g.Audit, g.call(c.finding), d, outcome.Audit, outcome.ApprovalID)
	switch {
	case d.Allowed:
		return ApprovalResult{
			Strip: strings.HasPrefix(state, g.statePrefix), ForSession: outcome.Answer == approval.Session,
			Resume: func(state string) { g.issue(token{bound, state, true}) },
		}
	case outcome.Input != nil:
		return ApprovalResult{Reply: outcome.Input}
	}
	g.log(c.finding)
	d.FixHints = []string{outcome.Suggestion}
	return ApprovalResult{Reply: refusal(d, outcome.ApprovalID, "")}
}

// Refuse records and refuses the call without asking.
func (c *PendingCall) Refuse() *mcp.CallToolResult { return c.gate.conclude(c.finding) }

// question completes the guard's question with the server, the tool and the other arguments.
// Each value is shortened on its own, so that a long one does not hide the next.
func (c *PendingCall) question() approval.Question {
	const maxValue, maxAll = 300, 4000
	q := *c.Question
	var others []string
	for name, value := range jsonrpc.Members(jsonrpc.Trim(c.arguments)) {
		if q.Command == "" || jsonrpc.Text(value) != q.Command {
			others = append(others, fmt.Sprintf("%q: %s", shorten(name, maxValue), shorten(string(value), maxValue)))
		}
	}
	slices.Sort(others)
	q.Server, q.Tool, q.Arguments = c.gate.Server, c.tool, shorten(strings.Join(others, ", "), maxAll)
	q.OnceOnly = q.OnceOnly || len(q.Parts) == 0 ||
		slices.ContainsFunc(q.Parts, func(p approval.Part) bool { return p.Rule == "" })
	if q.Always != nil {
		q.Always = new(*q.Always)
		q.Always.Server, q.Always.Tool = q.Server, q.Tool
	}
	return q
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}

// refusalKey is the key of a refusal's details in a result's _meta.
const refusalKey = "sinkguard/refusal"

// Refusal returns the answer to a call that was recorded as refused. If "sinkguard activity"
// shows it, the text says so. It never holds the id from there, which lifts the rule.
func (g *Gate) Refusal(d sink.Decision) *mcp.CallToolResult {
	if !audit.HasActivity(g.Audit) || d.Argument == "" || d.Verdict == sink.DenyUninspectable {
		return refusal(d, "", "")
	}
	command := g.command("activity")
	return refusal(d, "", "\nIf the call is what the user wants, they can review it with `"+command+"`.")
}

// refusal builds the result for a refused call. It has no structuredContent,
// which clients would check against the tool's output schema. The details are
// plain maps, so that Go code sees what a client that decoded them would.
func refusal(d sink.Decision, approvalID, postscript string) *mcp.CallToolResult {
	text := "sinkguard refused this call, and the tool did not run: " + d.Detail
	if d.Started {
		text = "sinkguard refused this call. The tool had started, but its command did not run: " + d.Detail
	}
	hints := make([]any, len(d.FixHints))
	for i, hint := range d.FixHints {
		text += "\n- " + hint
		hints[i] = hint
	}
	details := map[string]any{
		"block_reason": "tool_arg_sink",
		"error":        d.Detail,
		"fix_hints":    hints,
		"metadata":     map[string]any{"argument": d.Argument, "token": d.Token, "verdict": string(d.Verdict)},
	}
	if approvalID != "" {
		details["approval_id"] = approvalID
	}
	result := mcp.NewToolResultError(text + postscript)
	result.Meta = &mcp.Meta{AdditionalFields: map[string]any{refusalKey: details}}
	return result
}

// A RefusalError is a refusal as a JSON-RPC error, for a request that has no tool result.
type RefusalError struct {
	Message string
	Data    any // the details that a tool result has in its _meta
}

// AsError converts a refusal that this package built.
func AsError(refusal *mcp.CallToolResult) *RefusalError {
	return &RefusalError{mcp.GetTextFromContent(refusal.Content[0]), refusal.Meta.AdditionalFields[refusalKey]}
}

func (e *RefusalError) Error() string { return e.Message }

// JSONRPCError implements server.JSONRPCErrorProvider.
func (e *RefusalError) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{Error: mcp.NewJSONRPCErrorDetails(mcp.INVALID_REQUEST, e.Message, e.Data)}
}
