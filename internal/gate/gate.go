// Package gate screens a call with a guard, asks a person if need be, writes the
// audit record and builds the refusal. The proxy and the middleware both use it.
package gate

import (
	"bytes"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/ask"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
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

	once    sync.Once
	memory  approvals
	derived atomic.Pointer[derivedGuard]
}

// Screen judges a call, given its arguments as raw JSON. It returns the refusal
// to answer with, or else a call that waits for approval, which is recorded
// once it is answered. If both are nil the call may go on.
func (g *Gate) Screen(tool string, arguments []byte) (*mcp.CallToolResult, *PendingCall) {
	return g.screen(finding{g.CurrentGuard().Check(tool, arguments), tool, arguments})
}

// ScreenRequest is Screen for a request that mcp-go decoded or a Go program built.
func (g *Gate) ScreenRequest(request mcp.CallToolRequest) (*mcp.CallToolResult, *PendingCall) {
	return g.screen(judge(request.Params, g.CurrentGuard().Check))
}

func (g *Gate) screen(f finding) (*mcp.CallToolResult, *PendingCall) {
	if !f.needsApproval() {
		return g.conclude(f), nil
	}
	return nil, g.Pending(f.tool, f.arguments, f.Decision)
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

// finding is a decision together with the call that it is about.
type finding struct {
	sink.Decision
	tool      string
	arguments []byte
}

func (f finding) clean() bool { return f.Verdict == sink.Allow }

// needsApproval reports whether the call may run if a person approves it.
func (f finding) needsApproval() bool {
	return !f.Allowed && f.Verdict == sink.AskCommand && f.Question != nil
}

// conclude records and logs f, and returns its refusal, or nil if the call may run.
func (g *Gate) conclude(f finding) *mcp.CallToolResult {
	g.record(f)
	g.warn(f)
	if f.Allowed {
		return nil
	}
	return g.Refusal(f.Decision)
}

// RecordShell writes the one record of a call to a handler added by [AddExemptTool]. A nil
// gate records nothing, so the result of [From] needs no check.
func (g *Gate) RecordShell(request mcp.CallToolRequest, shell audit.Shell) {
	if g == nil || g.Audit == nil {
		return
	}
	arguments, _ := encode(request.GetRawArguments()) // without them the record still has the command
	audit.ShellCall(g.Audit, audit.Call{Server: g.Server, Tool: request.Params.Name, Arguments: arguments}, shell)
}

func (g *Gate) record(f finding) {
	audit.Screened(g.Audit, audit.Call{Server: g.Server, Tool: f.tool, Arguments: f.arguments}, f.Decision)
}

func (g *Gate) warn(f finding) {
	if f.clean() || g.Log == nil {
		return
	}
	message := "refused a tool call"
	if f.Allowed {
		message = "warn mode logged an argument that deny mode would refuse"
	}
	g.Log.Warn(message,
		zap.String("server", g.Server),
		zap.String("tool", argshape.Printable([]byte(f.tool))),
		zap.String("argument", f.Argument),
		zap.String("token", f.Token),
		zap.String("verdict", string(f.Verdict)),
	)
}

// refusalKey is the key of a refusal's details in a result's _meta.
const refusalKey = "sinkguard/refusal"

// Refusal returns the answer to a call that was recorded as refused. If "sinkguard activity"
// shows it, the text says so. It never holds the id from there, which lifts the rule.
func (g *Gate) Refusal(d sink.Decision) *mcp.CallToolResult {
	result := refusal(d, "")
	if audit.HasActivity(g.Audit) && d.Argument != "" && d.Verdict != sink.DenyUninspectable {
		result.Content[0] = mcp.NewTextContent(mcp.GetTextFromContent(result.Content[0]) +
			"\nIf the call is what the user wants, they can review it with `" + g.Prompter.Command("activity") + "`.")
	}
	return result
}

// refusal builds the result for a refused call. It has no structuredContent,
// which clients would check against the tool's output schema. The details are
// plain maps, so that Go code sees what a client that decoded them would.
func refusal(d sink.Decision, approvalID string) *mcp.CallToolResult {
	var text strings.Builder
	if d.Started {
		text.WriteString("sinkguard refused this call. The tool had started, but its command did not run: ")
	} else {
		text.WriteString("sinkguard refused this call, and the tool did not run: ")
	}
	text.WriteString(d.Detail)
	hints := make([]any, len(d.FixHints))
	for i, hint := range d.FixHints {
		text.WriteString("\n- " + hint)
		hints[i] = hint
	}
	details := map[string]any{
		"block_reason": "tool_arg_sink",
		"error":        d.Detail,
		"fix_hints":    hints,
		"metadata": map[string]any{
			"argument": d.Argument,
			"token":    d.Token,
			"verdict":  string(d.Verdict),
		},
	}
	if approvalID != "" {
		details["approval_id"] = approvalID
	}
	result := mcp.NewToolResultError(text.String())
	result.Meta = &mcp.Meta{AdditionalFields: map[string]any{refusalKey: details}}
	return result
}
