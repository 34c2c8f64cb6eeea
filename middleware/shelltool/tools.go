package shelltool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/text"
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
	if g := c.gate; g != nil {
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

var confirmOversize = mcp.WithBoolean("confirm_oversize",
	mcp.Description("Set this after an OVERSIZE refusal, if so large a write is intended."))

var filePath = mcp.WithString("path", mcp.Required(),
	mcp.Description("Absolute, or relative to the shell's directory."))

func writeTool() mcp.Tool {
	return mcp.NewTool("write_file",
		mcp.WithDescription("Write text to a file in the workspace, making any missing directories. The user can "+
			"undo it."),
		filePath,
		mcp.WithString("content", mcp.Required(), mcp.Description("The text, exactly as it is to be written.")),
		mcp.WithBoolean("append", mcp.Description("Add to the end of the file, instead of replacing it.")),
		confirmOversize,
		mcp.WithOpenWorldHintAnnotation(false),
		mcp.WithRawOutputSchema(sameOutput),
	)
}

func write(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	file := shellexec.File{
		Path: args.text("path", "file_path"), Content: []byte(args.required("content")),
		Append: args.flag("append"), ConfirmOversize: args.flag("confirm_oversize"), Approver: c.ask,
	}
	c.record.Path = file.Path
	if args.refusal != nil {
		return nil, args.refusal
	}
	return c.session.WriteFile(ctx, file)
}

func editTool() mcp.Tool {
	return mcp.NewTool("edit_file",
		mcp.WithDescription("Replace exact text in a file, and get the diff. The user can undo it."),
		filePath,
		mcp.WithString("old_text", mcp.Required(), mcp.Description("It must occur once, unless replace_all is set.")),
		mcp.WithString("new_text", mcp.Required()),
		mcp.WithBoolean("replace_all"),
		mcp.WithOpenWorldHintAnnotation(false),
		mcp.WithRawOutputSchema(sameOutput),
	)
}

func edit(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	e := shellexec.Edit{
		Path: args.text("path", "file_path"), Old: args.text("old_text", "old_string", "old_str"),
		New: args.required("new_text", "new_string", "new_str"), All: args.flag("replace_all"),
		ConfirmOversize: args.flag("confirm_oversize"), Approver: c.ask,
	}
	c.record.Path = e.Path
	if args.refusal != nil {
		return nil, args.refusal
	}
	return c.session.EditFile(ctx, e)
}

var jobActions = []string{"output", "wait", "input", "kill", "list"}

func jobTool() mcp.Tool {
	return mcp.NewTool("job",
		mcp.WithDescription("Follow running commands. output: what is new. wait: the same, once the job ends or "+
			"prints pattern. input: send text, and with wait_ms or pattern get the reply. kill. list."),
		mcp.WithString("action", mcp.Required(), mcp.Enum(jobActions...)),
		mcp.WithString("id", mcp.Description("The job_id.")),
		mcp.WithNumber("wait_ms", mcp.Description("The longest to wait.")),
		mcp.WithString("pattern", mcp.Description("A regular expression to wait for in the new output.")),
		mcp.WithString("text", mcp.Description("The input. End a line with \\n.")),
		mcp.WithBoolean("eof", mcp.Description("End the input after text.")),
		mcp.WithOpenWorldHintAnnotation(false),
		mcp.WithRawOutputSchema(sameOutput),
	)
}

func job(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	action, id := args.text("action"), args.text("id", "job_id")
	until := shellexec.Until{Timeout: args.milliseconds("wait_ms"), Pattern: args.pattern("pattern")}
	until.End = action == "wait"
	if until.Timeout == 0 && (until.End || until.Pattern != nil) {
		until.Timeout = c.executor.Wait()
	}
	input := shellexec.Input{Approver: c.ask}
	if action == "input" {
		input.Text, input.EOF = args.text("text"), args.flag("eof")
	}
	switch {
	case !slices.Contains(jobActions, action):
		args.fail(`"action" must be one of %s`, strings.Join(jobActions, ", "))
	case action != "list" && id == "":
		args.fail(`"id" is missing`)
	case action == "input" && input.Text == "" && !input.EOF:
		args.fail(`"text" is missing`)
	}
	if args.refusal != nil {
		return nil, args.refusal
	}
	c.record.Command = strings.TrimSpace("job " + action + " " + id + " " + input.Text)
	switch action {
	case "input":
		sent, err := c.session.Send(ctx, id, input)
		if err != nil || until.Timeout == 0 {
			return sent, err
		}
		fallthrough
	case "output", "wait":
		return c.session.Follow(ctx, id, until)
	case "kill":
		return c.session.KillJob(id)
	}
	result := &shellexec.Result{Dir: c.session.Dir(), Sandbox: c.executor.Sandbox().Tier}
	c.jobs = []listedJob{}
	for _, j := range c.session.Jobs() {
		command := strings.ToValidUTF8(j.Script[:min(len(j.Script), 200)], "")
		listed, state := listedJob{JobID: j.ID, Command: command, Running: j.Running}, "running"
		if !j.Running {
			listed.ExitCode, state = &j.ExitCode, fmt.Sprint("exit ", j.ExitCode)
		}
		c.jobs, result.Running = append(c.jobs, listed), result.Running || j.Running
		result.Stdout += fmt.Sprintf("%s\t%s\t%s\n", j.ID, state, text.Line(command))
	}
	return result, nil
}
