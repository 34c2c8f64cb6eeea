package middleware_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/middleware"
)

// taskServer has a task tool, "task", and a regular one that may run as a task, "hybrid".
func (r *rig) taskServer(opts ...server.ServerOption) *server.MCPServer {
	s := server.NewMCPServer("host", "1", append(opts, server.WithTaskCapabilities(true, true, true))...)
	s.AddTool(mcp.NewTool("hybrid", mcp.WithTaskSupport(mcp.TaskSupportOptional)), r.handle)
	s.AddTaskTool(mcp.NewTool("task", mcp.WithTaskSupport(mcp.TaskSupportRequired)),
		func(context.Context, mcp.CallToolRequest) (*mcp.CreateTaskResult, error) {
			r.runs.Add(1)
			return &mcp.CreateTaskResult{Content: []mcp.Content{mcp.NewTextContent("ran")}}, nil
		})
	return s
}

// runTask returns the task's result, or the error that kept it from starting.
func runTask(ctx context.Context, t *testing.T, s *server.MCPServer, tool, arguments string) testkit.Reply {
	t.Helper()
	reply := request(ctx, t, s, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"task":{}}`, tool, arguments))
	if reply.Error != nil {
		return reply
	}
	var created mcp.CreateTaskResult
	if err := json.Unmarshal(reply.Result, &created); err != nil {
		t.Fatal(err)
	}
	return request(ctx, t, s, "tasks/result", fmt.Sprintf(`{"taskId":%q}`, created.Task.TaskId))
}

// If this fails, mcp-go has begun to wrap task tools, and Protect screens them twice.
func TestTaskToolsSkipMiddleware(t *testing.T) {
	r := newRig(t, denyAll)
	s := r.taskServer(server.WithToolHandlerMiddleware(middleware.New(r.guard, r.opts...)))
	runTask(t.Context(), t, s, "task", injected)
	r.expect(t, 1)
}

func TestProtectScreensTaskTools(t *testing.T) {
	r := newRig(t, denyAll)
	s := r.taskServer(r.protect())
	reply := runTask(t.Context(), t, s, "task", injected)
	if reply.Error == nil || !strings.Contains(reply.Error.Message, "repo") ||
		strings.Contains(reply.Line, "owner/name") {
		t.Errorf("want an error that names the argument and not its value, got %s", reply.Line)
	}
	runTask(t.Context(), t, s, "task", `{"repo":"a; id","repo":"a"}`)
	s.HandleMessage(t.Context(), []byte(
		`{"jsonrpc":"2.0","id":1,"method":"tools\/c\u0061ll",`+
			`"params":{"name":"t\u0061sk","t\u0061sk":{},"arguments":`+injected+`}}`))
	r.expect(t, 0, "refused", "refused", "refused")

	if got := testkit.Text(toolResult(t, runTask(t.Context(), t, s, "task", clean))); got != "ran" {
		t.Errorf("clean task returned %q", got)
	}
	r.expect(t, 1, "refused", "refused", "refused", "allowed")

	warning := newRig(t, warnAll)
	runTask(t.Context(), t, warning.taskServer(warning.protect()), "task", injected)
	warning.expect(t, 1, "warned")
}

func TestRegularToolRunAsTaskIsScreenedOnce(t *testing.T) {
	r := newRig(t, denyAll)
	s := r.taskServer(r.protect())
	testkit.Refused(t, toolResult(t, runTask(t.Context(), t, s, "hybrid", injected)))
	runTask(t.Context(), t, s, "hybrid", clean)
	shadowed := withSessionTool(t.Context(), s, mcp.NewTool("task", mcp.WithTaskSupport(mcp.TaskSupportOptional)),
		r.handle)
	runTask(shadowed, t, s, "task", clean)
	r.expect(t, 2, "refused", "allowed", "allowed")
}

func TestProtectKeepsTheHostsHooks(t *testing.T) {
	r := newRig(t, denyAll)
	hooks := &server.Hooks{}
	var heard int
	hear := func(context.Context, any, *mcp.CallToolRequest) { heard++ }
	hooks.AddBeforeCallTool(hear)
	s := r.taskServer(server.WithHooks(hooks), r.protect())
	hooks.AddBeforeCallTool(hear)

	runTask(t.Context(), t, s, "task", injected)
	runTask(t.Context(), t, s, "task", clean)
	r.expect(t, 1, "refused", "allowed")
	if heard != 2 {
		t.Errorf("the host's two hooks ran %d times", heard)
	}

	other := newRig(t, denyAll)
	runTask(t.Context(), t, other.taskServer(server.WithHooks(hooks)), "task", injected)
	other.expect(t, 1) // sharing hooks does not share the guard
	r.expect(t, 1, "refused", "allowed")
}

func TestReplacedHookFailsClosedAndSaysSo(t *testing.T) {
	r := newRig(t, denyAll)
	s := r.taskServer(r.protect(), server.WithHooks(&server.Hooks{}))
	if reply := runTask(t.Context(), t, s, "task", injected); reply.Error == nil {
		t.Errorf("an unscreened task started: %s", reply.Line)
	}
	if list := request(t.Context(), t, s, "tools/list", `{}`).Line; strings.Contains(list, `"task"`) ||
		!strings.Contains(list, `"hybrid"`) {
		t.Errorf("only the task tool should be withheld: %s", list)
	}
	if r.logs.FilterMessageSnippet("after server.WithHooks").Len() != 1 {
		t.Errorf("logged %v, want the fix once", r.logs.All())
	}
	call(t.Context(), t, s, "hybrid", injected)
	call(t.Context(), t, s, "hybrid", clean)
	r.expect(t, 1, "refused", "allowed")
}
