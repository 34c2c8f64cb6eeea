// Package gate screens a call with a guard, asks a person if need be, writes the
// audit record and builds the refusal. The proxy and the middleware both use it.
package gate

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/ask"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

// Gate screens the calls to one server. It is safe for concurrent use as long
// as its fields do not change.
type Gate struct {
	Guard    *sink.Guard
	Server   string        // the server's name in records
	Audit    *zap.Logger   // gets a record of every call; may be nil
	Log      *zap.Logger   // gets a warning for every finding; may be nil
	Prompter *ask.Prompter // asks a person about a [PendingCall]
	// Reload, if set, returns the guard to use in place of Guard. It is called for each call.
	Reload func() *sink.Guard

	derived atomic.Pointer[derivedGuard]
}

// A derivedGuard is a configured guard with kept rules applied.
type derivedGuard struct {
	base, guard *sink.Guard
	rules       []kept.Rule
}

// CurrentGuard returns the guard with the rules that are kept for the server right now.
func (g *Gate) CurrentGuard() *sink.Guard {
	base := g.Guard
	if g.Reload != nil {
		base = g.Reload()
	}
	if g.Server == "" {
		return base // a kept rule names its server
	}
	rules := g.Prompter.Kept().Rules()
	sameID := func(a, b kept.Rule) bool { return a.ID == b.ID }
	if d := g.derived.Load(); d != nil && d.base == base && slices.EqualFunc(d.rules, rules, sameID) {
		return d.guard
	}
	guard := base
	for _, rule := range rules {
		if rule.Server != g.Server || rule.Tool == "" {
			continue
		}
		if next, err := guard.With(rule.Grant); err == nil {
			guard = next
		} else {
			g.warn("a kept rule is ignored", rule.Tool, zap.String("rule", rule.ID), zap.Error(err))
		}
	}
	g.derived.Store(&derivedGuard{base, guard, rules})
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

// refusalKey is the key of a refusal's details in a result's _meta.
const refusalKey = "sinkguard/refusal"

// Refusal returns the answer to a call that was recorded as refused. If "sinkguard activity"
// shows it, the text says so. It never holds the id from there, which lifts the rule.
func (g *Gate) Refusal(d sink.Decision) *mcp.CallToolResult {
	if !audit.HasActivity(g.Audit) || d.Argument == "" || d.Verdict == sink.DenyUninspectable {
		return refusal(d, "", "")
	}
	command := g.Prompter.Command("activity")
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
