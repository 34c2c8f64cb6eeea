// Package shelltool offers a [shellexec.Executor] as tools of an mcp-go server.
//
// On a server that also has sinkguard's middleware, the command policy judges
// these tools' text in place of the token screen, and their calls go to the
// middleware's audit log.
package shelltool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate"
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
	t := &tools{server: s, executor: executor, prompter: gate.NewPrompter(executor.StateDir(), approver)}
	// It fails only for a size that is not positive.
	t.sessions, _ = lru.NewWithEvict(maxSessions, func(_ string, session *shellexec.Session) { closeSoon(session) })
	gate.Hooks(s).AddOnUnregisterSession(func(_ context.Context, client server.ClientSession) {
		t.sessions.Remove(client.SessionID())
	})
	for _, tool := range definitions(executor) {
		gate.AddExemptTool(s, tool, t.handler(toolFuncs[tool.Name]))
	}
}

// An Option changes what [Register] does.
type Option struct{ approver approval.Approver }

// WithApprover has approver answer questions, in place of the client's user.
func WithApprover(approver approval.Approver) Option { return Option{approver} }

// maxSessions bounds the shell sessions, since HTTP clients often leave without a word.
const maxSessions = 256

type tools struct {
	server   *server.MCPServer
	executor *shellexec.Executor
	prompter gate.Prompter

	mu       sync.Mutex                             // makes looking up and adding one step
	sessions *lru.Cache[string, *shellexec.Session] // by MCP session
}

// sessionOf returns the shell session for a call, and whether it outlasts the call.
// If not, the caller closes it.
func (t *tools) sessionOf(ctx context.Context) (session *shellexec.Session, lasting bool) {
	id := gate.SessionID(ctx)
	if id == "" {
		return t.executor.NewSession(), false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	session, ok := t.sessions.Get(id)
	if !ok {
		session = t.executor.NewSession()
		t.sessions.Add(id, session)
	}
	return session, true
}

// closeSoon does not make a client wait for clean-up; the executor's Close does.
// All that can fail is the removal of temp files, and there is nobody to tell.
func closeSoon(session *shellexec.Session) {
	go func() { _ = session.Close() }()
}

// A call is one tool call, with all that its tool needs.
type call struct {
	*tools
	gate    *gate.Call // nil without sinkguard's middleware
	request mcp.CallToolRequest
	args    *arguments
	session *shellexec.Session
	lasting bool // the session outlasts this call

	record    audit.Shell
	asked     gate.Outcome
	consulted string      // the audit note on the question about .env files
	jobs      []listedJob // set by a tool that lists them
}

// errAwaitingAnswer ends a call whose client will ask its user, and call again.
var errAwaitingAnswer = errors.New("waiting for the user's answer")

func (c *call) asker() *gate.Prompter {
	p := c.prompter
	p.Patience = c.executor.Wait() // an edit of the config may change it
	if c.gate != nil {
		p.Inherit(c.gate.Prompter)
	}
	return &p
}

// ask is the call's [approval.Approver].
func (c *call) ask(ctx context.Context, q approval.Question) (approval.Answer, error) {
	if c.asked = c.asker().Ask(ctx, c.request, q); c.asked.Input != nil {
		return approval.No, errAwaitingAnswer
	}
	return c.asked.Answer, nil
}

// consult returns the [shellexec.Consult] of the call with the given context. A session that
// ends with its call would have to ask each time, so it leaves the question to the terminal.
func (c *call) consult(ctx context.Context) shellexec.Consult {
	return func(q approval.Question, prompt bool) (yes bool, command string, err error) {
		if !prompt || !c.lasting {
			yes, command = c.asker().Defer(ctx, q)
			return yes, command, nil
		}
		asked := c.asker().Ask(ctx, c.request, q)
		switch c.consulted = "reading .env files: " + asked.Audit; {
		case asked.Input != nil:
			c.asked, err = asked, errAwaitingAnswer
		case asked.Waiting:
			const detail = "the user is being asked whether commands may read the .env files"
			c.asked, err = asked, &shellexec.Refusal{Reason: policy.ApprovalRequired, Detail: detail}
		}
		return asked.Answer != approval.No, "", cmp.Or(err, ctx.Err())
	}
}

// handler gives a tool what they all share: a session, progress, the audit
// record, and the form of results and refusals.
func (t *tools) handler(work toolFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c := &call{tools: t, gate: gate.From(ctx), request: request, args: readArguments(request)}
		if c.session, c.lasting = t.sessionOf(ctx); !c.lasting {
			defer closeSoon(c.session)
		}
		defer t.reportProgress(ctx, request)()
		started := time.Now()
		reply := c.reply(work(ctx, c))
		c.record.Root, c.record.DurationMS = t.executor.Root(), time.Since(started).Milliseconds()
		c.record.ApprovalID, c.record.Always = c.asked.ApprovalID, c.asked.Always
		c.record.Approval = cmp.Or(c.record.Approval, c.asked.Audit, c.consulted)
		c.gate.RecordShell(request, c.record)
		return reply, nil
	}
}

// reportProgress tells a client that asked for it, each second, that the call is still
// running, which keeps it from giving up. None is sent after stop returns.
func (t *tools) reportProgress(ctx context.Context, request mcp.CallToolRequest) (stop func()) {
	if request.Params.Meta == nil || request.Params.Meta.ProgressToken == nil {
		return func() {}
	}
	done := make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		progress := mcp.ProgressNotificationParams{ProgressToken: request.Params.Meta.ProgressToken}
		for {
			progress.Progress++
			progress.Message = fmt.Sprintf("running for %.0f s", progress.Progress)
			// A client that misses one loses nothing.
			_ = t.server.SendProgressNotificationToClient(ctx, mcp.ProgressNotification{Params: progress})
			select {
			case <-done:
				return
			case <-time.After(time.Second):
			}
		}
	})
	return func() {
		if !timer.Stop() {
			done <- struct{}{}
		}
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
	record.Cwd, record.Sandbox, record.TimedOut = cmp.Or(result.StartDir, result.Dir), result.Sandbox, result.TimedOut
	record.ChangeID, record.JobID = result.ChangeID, result.JobID
	if result.Remembered {
		record.Approval = gate.ApprovedForSession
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
