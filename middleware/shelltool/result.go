package shelltool

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/shellexec"
)

//go:embed output.schema.json
var outputSchema []byte

// output is a result's structuredContent, as outputSchema describes it.
type output struct {
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	ExitCode  int    `json:"exit_code"`
	Cwd       string `json:"cwd"`
	Truncated bool   `json:"truncated"`
	TimedOut  bool   `json:"timed_out"`
	Meta      meta   `json:"meta"`
}

type meta struct {
	Sandbox string `json:"sandbox"`
	Steps   []step `json:"steps"`
	// Some clients show the model only the structured form.
	Notes []string `json:"notes,omitempty"`
}

type step struct {
	Command         string `json:"command"`
	OutputSize      int64  `json:"output_size"`
	Truncated       bool   `json:"truncated"`
	ExecutionTimeMS int64  `json:"execution_time_ms"`
}

func render(r *shellexec.Result) *mcp.CallToolResult {
	out := output{
		Stdout: r.Stdout, Stderr: r.Stderr, ExitCode: r.ExitCode, Cwd: r.Dir, Truncated: r.Truncated, TimedOut: r.TimedOut,
		Meta: meta{Sandbox: r.Sandbox, Steps: make([]step, len(r.Steps)), Notes: r.Notes},
	}
	for i, s := range r.Steps {
		out.Meta.Steps[i] = step{s.Command, s.OutputSize, s.Truncated, s.Duration.Milliseconds()}
	}
	result := mcp.NewToolResultStructured(out, transcript(r)+fmt.Sprintf("[exit %d in %s]", r.ExitCode, r.Dir))
	result.IsError = r.TimedOut
	return result
}

// transcript is what a terminal would show, and then the executor's notes.
func transcript(r *shellexec.Result) string {
	var text strings.Builder
	for _, stream := range []string{r.Stdout, r.Stderr} {
		text.WriteString(stream)
		if stream != "" && !strings.HasSuffix(stream, "\n") {
			text.WriteByte('\n')
		}
	}
	for _, note := range r.Notes {
		text.WriteString("[sinkguard: " + note + "]\n")
	}
	return text.String()
}

// refused builds a refusal. It has no structuredContent, which clients would
// check against the output schema.
func refused(r *shellexec.Refusal) *mcp.CallToolResult {
	text := "sinkguard refused this call, and none of it ran"
	if r.Partial != nil {
		text = transcript(r.Partial) + "sinkguard stopped the script partway; the commands before this point did run"
	}
	result := mcp.NewToolResultError(fmt.Sprintf("%s (%s): %s\n%s", text, r.Reason, r.Detail, r.Suggestion))
	details := map[string]any{"code": "GUARD_VIOLATION", "reason": string(r.Reason), "detail": r.Detail, "suggestion": r.Suggestion}
	result.Meta = &mcp.Meta{AdditionalFields: map[string]any{"sinkguard/error": details}}
	return result
}
