// Package shelltool offers a [shellexec.Executor] as tools of an mcp-go server.
//
// On a server that also has sinkguard's middleware, the command policy judges
// these tools' text in place of the token screen, and their calls go to the
// middleware's audit log.
package shelltool

import (
	"context"
	"errors"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/ask"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Register adds execute_command, write_file, edit_file and job to s. Call it before serving.
//
// Each MCP session gets a shell session of its own, which ends with it. A call
// without a session id gets a fresh one, so such clients share nothing.
//
// Where the policy says to ask, the client's user is asked through MCP
// elicitation. Failing that, they can run "sinkguard approve" in a terminal.
func Register(s *server.MCPServer, executor *shellexec.Executor, opts ...Option) {
	var approver approval.Approver
	for _, opt := range opts {
		approver = opt.approver
	}
	t := &tools{executor: executor, sessions: newSessions(s, executor),
		prompter: ask.New(executor.StateDir(), approver)}
	t.prompter.Patience = executor.Wait()
	gate.AddExemptTool(s, executeTool(executor), t.handler(execute))
	gate.AddExemptTool(s, writeTool(), t.handler(write))
	gate.AddExemptTool(s, editTool(), t.handler(edit))
	gate.AddExemptTool(s, jobTool(), t.handler(job))
}

// An Option changes what [Register] does.
type Option struct{ approver approval.Approver }

// WithApprover has approver answer questions, in place of the client's user.
func WithApprover(approver approval.Approver) Option { return Option{approver} }

type tools struct {
	executor *shellexec.Executor
	sessions *sessions
	prompter *ask.Prompter
}

// A call is one tool call, with all that its tool needs.
type call struct {
	*tools
	request mcp.CallToolRequest
	args    *arguments
	session *shellexec.Session
	// lasting is false for a session that ends with this call.
	lasting bool

	record    audit.Shell
	asked     ask.Outcome
	consulted string          // the audit note on the question about .env files
	jobs      []shellexec.Job // set by a tool that lists them
}

// errAwaitingAnswer ends a call whose client will ask its user, and call again.
var errAwaitingAnswer = errors.New("waiting for the user's answer")

// ask is the call's [approval.Approver].
func (c *call) ask(ctx context.Context, q approval.Question) (approval.Answer, error) {
	q.OnceOnly = q.OnceOnly || !c.lasting
	if c.asked = c.prompter.Ask(ctx, c.request, q); c.asked.Input != nil {
		return approval.No, errAwaitingAnswer
	}
	return c.asked.Answer, nil
}

// consult returns the [shellexec.Consult] of the call with the given context. A session that
// ends with its call would have to ask each time, so it leaves the question to the terminal.
func (c *call) consult(ctx context.Context) shellexec.Consult {
	return func(q approval.Question, prompt bool) (yes bool, command string, err error) {
		switch {
		case prompt && c.lasting:
			asked := c.prompter.Ask(ctx, c.request, q)
			if asked.Input != nil {
				c.asked = asked
				return false, "", errAwaitingAnswer
			}
			if c.consulted = asked.Audit; asked.Waiting {
				c.asked = asked
				return false, "", &shellexec.Refusal{
					Reason: policy.ApprovalRequired,
					Detail: "the user is being asked whether commands may read the .env files",
				}
			}
			return asked.Answer != approval.No, "", ctx.Err()
		case c.prompter.Approved(q):
			return true, "", nil
		}
		_, command = c.prompter.Defer(ctx, q)
		return false, command, nil
	}
}

// handler gives a tool what they all share: a session, progress, the audit
// record, and the form of results and refusals.
func (t *tools) handler(work func(context.Context, *call) (*shellexec.Result, error)) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c := &call{tools: t, request: request, args: readArguments(request),
			record: audit.Shell{Root: t.executor.Root()}}
		if c.session, c.lasting = t.sessions.of(ctx); !c.lasting {
			defer closeSoon(c.session)
		}
		started := time.Now()
		stop := reportProgress(ctx, request)
		result, err := work(ctx, c)
		stop()
		c.record.DurationMS = time.Since(started).Milliseconds()
		c.record.ApprovalID, c.record.Approval, c.record.Always = c.asked.ApprovalID, c.asked.Audit, c.asked.Always
		if c.record.Approval == "" && c.consulted != "" {
			c.record.Approval = "reading .env files: " + c.consulted
		}
		reply := c.reply(result, err)
		gate.From(ctx).RecordShell(request, c.record)
		return reply, nil
	}
}

// reply turns how a call ended into its result, and completes its record.
func (c *call) reply(result *shellexec.Result, err error) *mcp.CallToolResult {
	record := &c.record
	if refusal, ok := errors.AsType[*shellexec.Refusal](err); ok {
		record.Reason, record.Detail = string(refusal.Reason), refusal.Detail
		if refusal.Partial != nil {
			record.ChangeID = refusal.Partial.ChangeID
		}
		if c.asked.Suggestion == "" { // nobody was asked, or they said yes
			return refused(refusal, "")
		}
		refusal.Suggestion = c.asked.Suggestion
		return refused(refusal, c.asked.ApprovalID)
	}
	switch {
	case errors.Is(err, errAwaitingAnswer):
		record.Reason, record.Detail = string(policy.ApprovalRequired), err.Error()
		return c.asked.Input
	case errors.Is(err, context.Canceled):
		record.Error = "cancelled"
		return mcp.NewToolResultError("The call was cancelled, and all that it had started was killed.")
	case err != nil:
		record.Error = err.Error()
		return mcp.NewToolResultError("sinkguard could not carry out this call: " + err.Error())
	}
	record.Cwd, record.Sandbox, record.TimedOut = result.Dir, result.Sandbox, result.TimedOut
	record.ChangeID, record.JobID = result.ChangeID, result.JobID
	if result.Remembered {
		record.Approval = ask.ApprovedForSession
	}
	if !result.TimedOut && !result.Running {
		record.ExitCode = &result.ExitCode
	}
	if c.asked.Suggestion != "" { // it ran without what was asked for
		result.Notes = append(result.Notes, c.asked.Suggestion)
	}
	c.args.noteUnused(result)
	return render(result, c.jobs)
}
