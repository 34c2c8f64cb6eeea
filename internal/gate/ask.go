package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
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
	// Resume takes the state of an input_required result of the tool's own, to let its retry through.
	Resume func(state string)
	// ForSession says that the answer holds until the session ends.
	ForSession bool
}

// Ask gets a person's answer and records the call. It may block until ctx ends.
func (c *PendingCall) Ask(ctx context.Context, request mcp.CallToolRequest) ApprovalResult {
	g, q, d := c.gate, *c.Question, c.Decision
	q.Server, q.Tool, q.Arguments = g.Server, c.tool, otherArguments(c.arguments, q.Command)
	q.OnceOnly = q.OnceOnly || len(q.Parts) == 0 ||
		slices.ContainsFunc(q.Parts, func(p approval.Part) bool { return p.Rule == "" })
	if q.Always != nil {
		q.Always = new(*q.Always)
		q.Always.Server, q.Always.Tool = g.Server, c.tool
	}
	request.Params.RawArguments = c.arguments // the answer is bound to those that were judged
	outcome, resume := g.Prompter.AskForTool(ctx, request, q)

	d.Allowed, d.Always = outcome.Answer != approval.No, outcome.Always
	audit.Asked(g.Audit, g.call(c.finding), d, outcome.Audit, outcome.ApprovalID)
	switch {
	case d.Allowed:
		strip := g.Prompter.Issued(request.Params.RequestState)
		return ApprovalResult{Strip: strip, Resume: resume, ForSession: outcome.Answer == approval.Session}
	case outcome.Input != nil:
		return ApprovalResult{Reply: outcome.Input}
	}
	g.log(c.finding)
	d.FixHints = []string{outcome.Suggestion}
	return ApprovalResult{Reply: refusal(d, outcome.ApprovalID, "")}
}

// Refuse records and refuses the call without asking.
func (c *PendingCall) Refuse() *mcp.CallToolResult { return c.gate.conclude(c.finding) }

// otherArguments shows what a call holds beside its command. Each value is
// shortened on its own, so that a long one does not hide the next.
func otherArguments(arguments []byte, command string) string {
	const maxValue, maxAll = 300, 4000
	var shown []string
	for name, value := range jsonrpc.Members(jsonrpc.Trim(arguments)) {
		if command == "" || jsonrpc.Text(value) != command {
			shown = append(shown, fmt.Sprintf("%q: %s", shorten(name, maxValue), shorten(string(value), maxValue)))
		}
	}
	slices.Sort(shown)
	return shorten(strings.Join(shown, ", "), maxAll)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}
