package shelltool

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec"
)

// output is a result's structuredContent, as outputSchema describes it.
type output struct {
	Stdout    string      `json:"stdout"`
	Stderr    string      `json:"stderr"`
	ExitCode  int         `json:"exit_code"`
	Cwd       string      `json:"cwd"`
	Truncated bool        `json:"truncated"`
	TimedOut  bool        `json:"timed_out"`
	JobID     string      `json:"job_id,omitempty"`
	Running   *bool       `json:"running,omitempty"`
	Jobs      []listedJob `json:"jobs,omitzero"`
	Meta      meta        `json:"meta"`
}

type meta struct {
	Sandbox    string            `json:"sandbox"`
	Steps      []step            `json:"steps"`
	OutputFile string            `json:"output_file,omitempty"`
	ChangeID   string            `json:"change_id,omitempty"`
	Writes     []shellexec.Write `json:"writes"`
	MoreWrites int               `json:"more_writes,omitempty"`
	Ports      []shellexec.Port  `json:"ports,omitempty"`
	Notes      []string          `json:"notes,omitempty"` // some clients show the model only the structured form
}

type step struct {
	Command string `json:"command"`
	*measured
}

type measured struct {
	OutputSize      int64 `json:"output_size"`
	Truncated       bool  `json:"truncated"`
	ExecutionTimeMS int64 `json:"execution_time_ms"`
}

type listedJob struct {
	JobID    string `json:"job_id"`
	Command  string `json:"command"`
	Running  bool   `json:"running"`
	ExitCode *int   `json:"exit_code,omitempty"`
}

// render builds a result. jobs is nil unless they were asked for.
func render(r *shellexec.Result, jobs []listedJob) *mcp.CallToolResult {
	out := output{
		Stdout: r.Stdout, Stderr: r.Stderr, ExitCode: r.ExitCode, Cwd: r.Dir,
		Truncated: r.Truncated, TimedOut: r.TimedOut, JobID: r.JobID, Jobs: jobs,
		Meta: meta{
			Sandbox: r.Sandbox, Steps: make([]step, len(r.Steps)), OutputFile: r.OutputFile, ChangeID: r.ChangeID,
			Writes:     append([]shellexec.Write{}, r.Writes...),
			MoreWrites: r.MoreWrites, Ports: r.Ports, Notes: r.Notes,
		},
	}
	for i, s := range r.Steps {
		if out.Meta.Steps[i].Command = s.Command; s.Measured {
			out.Meta.Steps[i].measured = &measured{s.OutputSize, s.Truncated, s.Duration.Milliseconds()}
		}
	}
	status := "exit " + strconv.Itoa(r.ExitCode) + " in " + r.Dir
	switch {
	case jobs != nil:
		out.Running, status = &r.Running, fmt.Sprint(len(jobs), " jobs")
	case r.Running:
		out.Running, status = &r.Running, r.JobID+" is running in "+r.Dir
	case r.JobID != "":
		out.Running, status = &r.Running, r.JobID+" has ended: "+status
	}
	result := mcp.NewToolResultStructured(out, transcript(r)+"["+status+"]")
	result.IsError = r.TimedOut
	return result
}

// transcript is what a terminal would show, then the executor's notes and the first few files that changed.
func transcript(r *shellexec.Result) string {
	var b strings.Builder
	for _, stream := range []string{r.Stdout, r.Stderr} {
		if stream != "" {
			b.WriteString(strings.TrimSuffix(stream, "\n") + "\n")
		}
	}
	for _, note := range r.Notes {
		b.WriteString("[sinkguard: " + note + "]\n")
	}
	for _, port := range r.Ports {
		fmt.Fprintf(&b, "[port %d is at %s for the user]\n", port.Port, port.URL)
	}
	if r.ChangeID != "" && len(r.Writes) > 0 {
		var shown []string
		for _, w := range r.Writes[:min(len(r.Writes), 5)] {
			shown = append(shown, w.Op+" "+text.Line(w.Path))
		}
		if more := len(r.Writes) - len(shown) + r.MoreWrites; more > 0 {
			shown = append(shown, fmt.Sprintf("and %d more", more))
		}
		fmt.Fprintf(&b, "[change %s: %s]\n", r.ChangeID, strings.Join(shown, ", "))
	}
	return b.String()
}

// refused builds a refusal. It has no structuredContent, which clients would
// check against the output schema.
func refused(r *shellexec.Refusal, approvalID string) *mcp.CallToolResult {
	text := "sinkguard refused this call, and none of it ran"
	if r.Partial != nil {
		text = transcript(r.Partial) + "sinkguard stopped the script partway; the commands before this point did run"
	}
	result := mcp.NewToolResultError(fmt.Sprintf("%s (%s): %s\n%s", text, r.Reason, r.Detail, r.Suggestion))
	details := map[string]any{
		"code": "GUARD_VIOLATION", "reason": string(r.Reason), "detail": r.Detail, "suggestion": r.Suggestion,
	}
	if approvalID != "" {
		details["approval_id"] = approvalID
	}
	result.Meta = &mcp.Meta{AdditionalFields: map[string]any{"sinkguard/error": details}}
	return result
}
