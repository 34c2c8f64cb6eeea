package shelltool

import (
	"context"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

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
		Timeout:         args.milliseconds("timeout_ms"),
		ConfirmOversize: args.flag("confirm_oversize"),
		Access:          args.access("access"),
		Approver:        c.ask,
		Consult:         c.consult(ctx),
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
	case !background:
		return c.session.Run(ctx, request)
	case !c.lasting:
		return nil, &shellexec.Refusal{
			Reason: policy.Unsupported, Detail: "a job belongs to a session, and this connection has none",
			Suggestion: "Run it in the foreground, with a longer timeout_ms if need be.",
		}
	}
	return c.session.Start(ctx, request)
}
