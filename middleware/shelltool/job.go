package shelltool

import (
	"context"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec"
)

func jobTool() mcp.Tool {
	return mcp.NewTool("job",
		mcp.WithDescription("Follow commands started with run_in_background: get a job's new output, kill it, or list the jobs."),
		mcp.WithString("action", mcp.Required(), mcp.Enum("output", "kill", "list")),
		mcp.WithString("id", mcp.Description("The job_id, for output and kill.")),
		mcp.WithNumber("wait_ms", mcp.Description("For output: how long to wait if there is none yet, in milliseconds.")),
		mcp.WithOpenWorldHintAnnotation(false),
		mcp.WithRawOutputSchema(sameOutput),
	)
}

func job(ctx context.Context, c *call) (*shellexec.Result, error) {
	args := c.args
	action, id, wait := args.text("action"), args.text("id", "job_id"), args.milliseconds("wait_ms")
	switch {
	case action != "output" && action != "kill" && action != "list":
		args.fail(`"action" must be output, kill or list`)
	case action != "list" && id == "":
		args.fail(`"id" is missing`)
	}
	if args.refusal != nil {
		return nil, args.refusal
	}
	c.record.Command = strings.TrimSpace("job " + action + " " + id)
	switch action {
	case "output":
		return c.session.JobOutput(ctx, id, wait)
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
		list[i] = listedJob{JobID: j.ID, Command: strings.ToValidUTF8(j.Script[:min(len(j.Script), 200)], ""), Running: j.Running}
		if !j.Running {
			list[i].ExitCode = &j.ExitCode
		}
	}
	return list
}
