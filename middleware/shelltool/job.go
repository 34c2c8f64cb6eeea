package shelltool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec"
)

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
	c.jobs = c.session.Jobs()
	result := &shellexec.Result{Dir: c.session.Dir(), Sandbox: c.executor.Sandbox().Tier}
	for _, j := range listed(c.jobs) {
		state := "running"
		if !j.Running {
			state = fmt.Sprint("exit ", *j.ExitCode)
		}
		result.Stdout += fmt.Sprintf("%s\t%s\t%s\n", j.JobID, state, text.Line(j.Command))
		result.Running = result.Running || j.Running
	}
	return result, nil
}

func listed(jobs []shellexec.Job) []listedJob {
	list := make([]listedJob, len(jobs))
	for i, j := range jobs {
		command := strings.ToValidUTF8(j.Script[:min(len(j.Script), 200)], "")
		list[i] = listedJob{JobID: j.ID, Command: command, Running: j.Running}
		if !j.Running {
			list[i].ExitCode = &j.ExitCode
		}
	}
	return list
}
