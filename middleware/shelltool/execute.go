package shelltool

import (
	"context"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/audit"
	"github.com/sinkguard/sinkguard/shellexec"
)

func executeTool(executor *shellexec.Executor) mcp.Tool {
	return mcp.NewTool("execute_command",
		mcp.WithDescription("Run a bash command. The working directory and exported variables persist between calls. "+executor.Describe()),
		mcp.WithString("command", mcp.Required(), mcp.Description("The command or script to run.")),
		mcp.WithString("cwd", mcp.Description("Where to run it, relative to the workspace. With this, a cd holds for this call alone.")),
		mcp.WithNumber("timeout_ms", mcp.Description("How long it may run, in milliseconds.")),
		mcp.WithString("description", mcp.Description("What the command is for, in a few words.")),
		confirmOversize,
		mcp.WithRawOutputSchema(outputSchema),
	)
}

func (t *tools) execute(ctx context.Context, request mcp.CallToolRequest, record *audit.Shell) (*shellexec.Result, error) {
	args := readArguments(request)
	call := shellexec.Request{
		Script:  args.script("command", "cmd"),
		Dir:     args.text("cwd", "workdir", "directory", "dir_path"),
		Timeout: args.milliseconds("timeout_ms", shellexec.MaxTimeout),

		ConfirmOversize: args.flag("confirm_oversize"),
	}
	args.text("description")
	record.Command, record.Cwd = call.Script, call.Dir
	if strings.TrimSpace(call.Script) == "" {
		args.fail(`"command" is missing or empty`)
	}
	if args.refusal != nil {
		return nil, args.refusal
	}
	session, release := t.sessions.of(ctx)
	defer release()
	result, err := session.Run(ctx, call)
	return args.noteUnused(result), err
}

// script reads a command line, which some clients send as an argv.
func (a *arguments) script(names ...string) string {
	name, value := a.take(names...)
	if value.Kind() != '[' {
		return decode[string](a, name, value, "a string")
	}
	argv := decode[[]string](a, name, value, "a string, or a list of strings")
	for i, word := range argv {
		quoted, err := syntax.Quote(word, syntax.LangBash)
		if err != nil {
			a.fail("%q holds a character that no command can be given", name)
		}
		argv[i] = quoted
	}
	return strings.Join(argv, " ")
}

// milliseconds reads a length of time, and shortens one that is over limit.
func (a *arguments) milliseconds(name string, limit time.Duration) time.Duration {
	_, value := a.take(name)
	ms := decode[float64](a, name, unquoted(value), "a number")
	if ms < 0 {
		a.fail("%q cannot be negative", name)
	}
	return time.Duration(min(ms*float64(time.Millisecond), float64(limit)))
}
