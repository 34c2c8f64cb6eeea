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

	"github.com/sinkguard/sinkguard/internal/audit"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/shellexec"
)

// Register adds execute_command and write_file to s. Call it before serving.
//
// Each MCP session gets a shell session of its own, which ends with it. A call
// without a session id gets a fresh one, so such clients share nothing.
func Register(s *server.MCPServer, executor *shellexec.Executor) {
	t := &tools{root: executor.Root(), sessions: newSessions(s, executor)}
	s.AddTool(executeTool(executor), t.handler(t.execute))
	s.AddTool(writeTool(), t.handler(t.write))
}

type tools struct {
	root     string
	sessions *sessions
}

// A toolFunc does one tool's work, and notes in record what it was asked to do.
type toolFunc func(ctx context.Context, request mcp.CallToolRequest, record *audit.Shell) (*shellexec.Result, error)

// handler gives a tool what they all share: progress, the audit record, and the
// form of results and refusals.
func (t *tools) handler(work toolFunc) server.ToolHandlerFunc {
	return gate.Own(func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		record := audit.Shell{Root: t.root}
		started := time.Now()
		stop := reportProgress(ctx, request)
		result, err := work(ctx, request, &record)
		stop()
		record.DurationMS = time.Since(started).Milliseconds()
		defer func() { gate.From(ctx).RecordOwn(request, record) }()

		if refusal, ok := errors.AsType[*shellexec.Refusal](err); ok {
			record.Reason, record.Detail = string(refusal.Reason), refusal.Detail
			if refusal.Partial != nil {
				record.ChangeID = refusal.Partial.ChangeID
			}
			return refused(refusal), nil
		}
		if err != nil {
			record.Error = err.Error()
			return mcp.NewToolResultError("sinkguard could not carry out this call: " + err.Error()), nil
		}
		record.Cwd, record.Sandbox, record.TimedOut = result.Dir, result.Sandbox, result.TimedOut
		record.ChangeID = result.ChangeID
		if !result.TimedOut {
			record.ExitCode = &result.ExitCode
		}
		return render(result), nil
	})
}
