package middleware_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func (r *rig) CompletePromptArgument(context.Context, string, mcp.CompleteArgument,
	mcp.CompleteContext) (*mcp.Completion, error) {
	r.runs.Add(1)
	return &mcp.Completion{}, nil
}

func TestProtectScreensResourcesPromptsAndCompletions(t *testing.T) {
	for _, tt := range []struct{ method, params, attack, refusal string }{
		{"resources/read", `{"uri":"help://%s?a=1&b=2"}`, "x%3Bid", `"data":{"block_reason":"tool_arg_sink"`},
		{"prompts/get", `{"name":"p","arguments":{"topic":"%s"}}`, "x;id", `"data":{"block_reason":"tool_arg_sink"`},
		{"completion/complete", `{"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"topic","value":"%s"}}`,
			"x;id", "shell syntax"},
	} {
		r := newRig(t, denyAll)
		s := server.NewMCPServer("host", "1", r.protect(), server.WithCompletions(),
			server.WithPromptCompletionProvider(r))
		s.AddResourceTemplate(mcp.NewResourceTemplate("help://{topic}{?a,b}", "help"),
			func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
				r.runs.Add(1)
				return nil, nil
			})
		s.AddPrompt(mcp.NewPrompt("p"), func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			r.runs.Add(1)
			return &mcp.GetPromptResult{}, nil
		})
		if reply := request(t.Context(), t, s, tt.method, fmt.Sprintf(tt.params, "org")); reply.Error != nil {
			t.Errorf("an ordinary %s: %s", tt.method, reply.Line)
		}
		reply := request(t.Context(), t, s, tt.method, fmt.Sprintf(tt.params, tt.attack))
		if reply.Error == nil || !strings.Contains(reply.Line, tt.refusal) {
			t.Errorf("%s is refused with %s", tt.method, reply.Line)
		}
		r.expect(t, 1, "allowed", "refused")
	}
}
