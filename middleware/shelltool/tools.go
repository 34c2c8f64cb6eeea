package shelltool

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// promptWait is how long a call with a terminal waits for its first output.
const promptWait = 3 * time.Second

//go:embed tools.yaml
var definitionsYAML []byte

//go:embed output.schema.json
var outputSchema []byte

// sameOutput is the schema of the other tools. A model reads every copy in each conversation.
var sameOutput = []byte(`{"type":"object","description":"As for execute_command."}`)

// definitions returns the tools as tools/list shows them.
func definitions(executor *shellexec.Executor) (list []mcp.Tool) {
	var file map[string]struct {
		Description string
		Required    []string
		Arguments   map[string]any
	}
	if err := yaml.Load(definitionsYAML, &file); err != nil {
		panic(err) // the file is part of the program
	}
	for name, d := range file {
		tool := mcp.NewTool(name, mcp.WithOpenWorldHintAnnotation(name == "execute_command"))
		tool.Description, tool.RawOutputSchema = d.Description, sameOutput
		tool.InputSchema.Required, tool.InputSchema.Properties = d.Required, d.Arguments
		if name == "execute_command" {
			tool.Description, tool.RawOutputSchema = d.Description+" "+executor.Describe(), outputSchema
		}
		list = append(list, tool)
	}
	return list
}

// A toolFunc does the work of one tool.
type toolFunc func(context.Context, *call) (*shellexec.Result, error)

var toolFuncs = map[string]toolFunc{"execute_command": execute, "write_file": write, "edit_file": edit, "job": job}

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
	c.record.Access = request.Access.String()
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
