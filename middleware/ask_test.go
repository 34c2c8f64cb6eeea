package middleware_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

const reboot = `{"command":"reboot","device":"lab-7"}`

// askingRig asks about reboot, and gives the answers in order; after them, an error.
func askingRig(t *testing.T, answers ...approval.Answer) (*rig, *[]approval.Question) {
	r := newRig(t, sink.Config{
		CommandArgs: []string{"command"}, ShellArgs: []string{"device"},
		Commands: &sink.Commands{Ask: []policy.Rule{{Pattern: "reboot"}}},
	})
	var asked []approval.Question
	r.opts = append(r.opts, middleware.WithStateDir(t.TempDir()),
		middleware.WithApprover(func(_ context.Context, q approval.Question) (approval.Answer, error) {
			if asked = append(asked, q); len(asked) > len(answers) {
				return approval.Once, errors.New("nobody is there")
			}
			return answers[len(asked)-1], nil
		}))
	return r, &asked
}

func shellServer(r *rig, first ...server.ServerOption) *server.MCPServer {
	s := server.NewMCPServer("host", "1", append(first, r.protect())...)
	s.AddTool(mcp.NewTool("shell"), r.handle)
	return s
}

func TestApproverDecides(t *testing.T) {
	r, asked := askingRig(t, approval.Once, approval.No)
	s := shellServer(r)
	call(t.Context(), t, s, "shell", reboot)
	for range 2 {
		result := call(t.Context(), t, s, "shell", reboot)
		if testkit.Refused(t, result).Verdict != "ask_command" ||
			!strings.Contains(testkit.Text(result), "sinkguard approve") {
			t.Errorf("refused with: %s", testkit.Text(result))
		}
	}
	r.expect(t, 1, "allowed", "refused", "refused")
	if q := (*asked)[0]; q.Command != "reboot" || q.Server != "host" || q.Tool != "shell" ||
		q.Arguments != `"device": "lab-7"` || !q.OnceOnly {
		t.Errorf("asked %+v", q)
	}
}

func TestSessionApprovalStaysInItsSession(t *testing.T) {
	r, _ := askingRig(t, approval.Session)
	s := shellServer(r)
	session := server.NewInProcessSession("a", nil)
	if err := s.RegisterSession(t.Context(), session); err != nil {
		t.Fatal(err)
	}
	ctx := s.WithContext(t.Context(), session)
	call(ctx, t, s, "shell", reboot)
	call(ctx, t, s, "shell", `{"command":"reboot -p"}`)
	call(s.WithContext(t.Context(), server.NewInProcessSession("b", nil)), t, s, "shell", reboot)
	s.UnregisterSession(ctx, "a")
	call(ctx, t, s, "shell", reboot)
	r.expect(t, 2, "allowed", "allowed", "refused", "refused")
}

func TestApprovalNeverOverridesADeny(t *testing.T) {
	r, asked := askingRig(t, approval.Once)
	call(t.Context(), t, shellServer(r), "shell", `{"command":"reboot","device":"a; id"}`)
	for _, command := range []string{"rm x", "reboot -f"} {
		s := shellServer(r, editing(func(p *mcp.CallToolParams) { p.Arguments = map[string]any{"command": command} }))
		call(t.Context(), t, s, "shell", reboot)
	}
	r.expect(t, 0, "refused", "refused", "refused")
	if len(*asked) > 0 {
		t.Errorf("asked %+v", *asked)
	}
}

func TestAToolsOwnRoundTripIsNotAskedAboutAgain(t *testing.T) {
	r, asked := askingRig(t, approval.Once)
	s := shellServer(r)
	s.AddTool(mcp.NewTool("shell"),
		func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if request.Params.RequestState == "" {
				return server.NewInputRequestBuilder("half-way").Roots("roots").ToolResult(), nil
			}
			return r.handle(ctx, request)
		})
	for _, state := range []string{"", "half-way", "half-way"} {
		request(t.Context(), t, s, "tools/call", `{"name":"shell","arguments":`+reboot+`,"requestState":"`+state+
			`","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
			`"io.modelcontextprotocol/clientCapabilities":{"roots":{}}}}`)
	}
	r.expect(t, 1, "allowed", "allowed", "refused")
	if len(*asked) != 2 {
		t.Errorf("asked %d times", len(*asked))
	}
}

func TestTaskToolsWaitForApproval(t *testing.T) {
	r, asked := askingRig(t, approval.No, approval.Once)
	s := shellServer(r, server.WithTaskCapabilities(true, true, true))
	s.AddTaskTool(mcp.NewTool("slow", mcp.WithTaskSupport(mcp.TaskSupportRequired)),
		func(context.Context, mcp.CallToolRequest) (*mcp.CreateTaskResult, error) {
			return &mcp.CreateTaskResult{}, nil
		})
	params := `{"name":"slow","task":{},"arguments":` + reboot + `}`
	no, yes := request(t.Context(), t, s, "tools/call", params), request(t.Context(), t, s, "tools/call", params)
	if no.Error == nil || !strings.Contains(no.Error.Message, "sinkguard approve") || yes.Error != nil ||
		len(*asked) != 2 {
		t.Errorf("after no: %s\nafter yes: %s", no.Line, yes.Line)
	}
}
