package shelltool

import (
	"context"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// promptWait is how long a call with a terminal waits for its first output.
const promptWait = 3 * time.Second

func executeTool(executor *shellexec.Executor) mcp.Tool {
	return mcp.NewTool("execute_command",
		mcp.WithDescription("Run a bash command. The working directory, exported variables and functions persist "+
			"between calls. "+executor.Describe()),
		mcp.WithString("command", mcp.Required(), mcp.Description("The command or script to run.")),
		mcp.WithString("cwd", mcp.Description("Where to run it, relative to the workspace. With this, a cd holds "+
			"for this call alone.")),
		mcp.WithNumber("timeout_ms", mcp.Description("How long it may run, in milliseconds.")),
		mcp.WithString("description", mcp.Description("What the command is for, in a few words.")),
		mcp.WithBoolean("run_in_background", mcp.Description("Return a job_id at once, for a server or other long "+
			"job. Follow it with the job tool.")),
		mcp.WithBoolean("tty", mcp.Description("Run it as a job with a terminal, for a REPL or prompts.")),
		mcp.WithObject("access", mcp.Description("Asks the user for more than the sandbox gives, for this call."),
			mcp.Properties(map[string]any{
				"hosts": listOf("string", "As name, *.name or name:port."),
				"ports": listOf("integer", "Of the user's own localhost."),
				"read":  listOf("string", "Paths."),
				"write": listOf("string", "Paths."),
			})),
		confirmOversize,
		mcp.WithRawOutputSchema(outputSchema),
	)
}

func listOf(kind, description string) map[string]any {
	return map[string]any{"type": "array", "items": map[string]string{"type": kind}, "description": description}
}

func execute(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	request := shellexec.Request{
		Script:          args.script("command", "cmd"),
		Dir:             args.text("cwd", "workdir", "directory", "dir_path"),
		Timeout:         args.milliseconds("timeout_ms", "timeout"),
		MayContinue:     c.lasting,
		Terminal:        args.flag("tty"),
		ConfirmOversize: args.flag("confirm_oversize"),
		Access:          args.access("access"),
		Approver:        c.ask,
		Consult:         c.consult(ctx),
	}
	if g := gate.From(ctx); g != nil {
		call := audit.Call{Server: g.Server, Tool: c.request.Params.Name}
		request.OnConnect = func(attempt shellexec.Connection) {
			audit.Dialed(g.Audit, call, attempt.Target, attempt.Address, attempt.Err, attempt.Needs)
		}
		request.OnDenied = func(why string, needs *approval.Grant) { audit.Denied(g.Audit, call, why, needs) }
	}
	background := args.flag("run_in_background", "is_background")
	args.text("description")
	c.record.Command, c.record.Cwd = request.Script, request.Dir
	if strings.TrimSpace(request.Script) == "" {
		args.fail(`"command" is missing or empty`)
	}
	switch {
	case args.refusal != nil:
		return nil, args.refusal
	case !background && !request.Terminal:
		return c.session.Run(ctx, request)
	case !c.lasting:
		return nil, &shellexec.Refusal{
			Reason: policy.Unsupported, Detail: "a job belongs to a session, and this connection has none",
			Suggestion: "Run it in the foreground, with a longer timeout_ms if need be.",
		}
	}
	started, err := c.session.Start(ctx, request)
	if err != nil || background {
		return started, err
	}
	// The model is waiting for a prompt.
	first, err := c.session.Follow(ctx, started.JobID, shellexec.Until{Timeout: promptWait})
	if err != nil {
		return nil, err
	}
	first.Notes, first.Remembered = append(started.Notes, first.Notes...), started.Remembered
	return first, nil
}
