package middleware_test

import (
	"context"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/sink"
)

const pipeline = `{"command":"cat f | wc -l"}`

var executeCommand = mcp.NewTool("execute_command")

// addOwn adds a tool that is exempt, and records its call, as shelltool's are.
func (r *rig) addOwn(s *server.MCPServer) server.ServerTool {
	gate.AddExemptTool(s, executeCommand,
		func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			gate.From(ctx).RecordShell(request, audit.Shell{Command: request.GetString("command", "")})
			return r.handle(ctx, request)
		})
	return *s.GetTool(executeCommand.Name)
}

func TestExemptionFollowsOurTools(t *testing.T) {
	passing := editing(func(*mcp.CallToolParams) {})
	stacks := map[string]func(*rig) []server.ServerOption{
		"alone": func(r *rig) []server.ServerOption { return []server.ServerOption{r.protect()} },
		"inner": func(r *rig) []server.ServerOption { return []server.ServerOption{passing, r.protect()} },
		"outer": func(r *rig) []server.ServerOption { return []server.ServerOption{r.protect(), passing} },
		"middle": func(r *rig) []server.ServerOption {
			return []server.ServerOption{passing, r.protect(), server.WithRecovery()}
		},
	}
	for stack, options := range stacks {
		t.Run(stack, func(t *testing.T) {
			r := newRig(t, denyAll)
			s := server.NewMCPServer("host", "1", options(r)...)
			ctx := t.Context()
			check := func(ctx context.Context, what, tool string, exempt bool) {
				t.Helper()
				r.runs.Store(0)
				r.audit.TakeAll()
				if result := call(ctx, t, s, tool, pipeline); result.IsError == exempt {
					t.Fatalf("%s: isError = %v: %s", what, result.IsError, testkit.Text(result))
				}
				if exempt {
					r.expect(t, 1, "allowed")
				} else {
					r.expect(t, 0, "refused")
				}
			}

			ours := r.addOwn(s)
			s.AddTool(executeCommand, r.handle)
			check(ctx, "the host's tool of our name", "execute_command", false)
			check(withSessionTool(ctx, s, ours.Tool, ours.Handler), "ours in a session", "execute_command", true)

			s.AddTools(ours)
			check(ctx, "ours", "execute_command", true)
			check(withSessionTool(ctx, s, executeCommand, r.handle), "a session tool over ours", "execute_command",
				false)

			ours.Tool.Name = "bash"
			s.AddTools(ours)
			check(ctx, "ours under another name", "bash", true)

			s.AddTool(executeCommand, func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult,
				error) {
				return ours.Handler(ctx, request)
			})
			check(ctx, "ours replaced by the host's wrapper", "execute_command", false)
		})
	}
}

func TestRenamingACallEarnsNoExemption(t *testing.T) {
	rename := editing(func(p *mcp.CallToolParams) { p.Name = "execute_command" })
	for _, after := range [][]server.ServerOption{nil, {server.WithRecovery()}} {
		r := newRig(t, denyAll)
		s := server.NewMCPServer("host", "1", append([]server.ServerOption{rename, r.protect()}, after...)...)
		r.addOwn(s)
		s.AddTool(mcp.NewTool("remote_execute_command"), r.handle)
		testkit.Refused(t, call(t.Context(), t, s, "remote_execute_command", pipeline))
		r.expect(t, 0, "refused")
	}
}

func TestAClientCannotClaimTheExemption(t *testing.T) {
	for _, claim := range []string{`true`, `{"tool":"remote"}`, `"remote"`} {
		r := newRig(t, denyAll)
		s := server.NewMCPServer("host", "1", r.protect())
		r.addOwn(s)
		s.AddTool(mcp.NewTool("remote"), r.handle)
		params := `{"name":"remote","arguments":` + pipeline + `,"_meta":{"sinkguard/exempt":` + claim + `}}`
		testkit.Refused(t, toolResult(t, request(t.Context(), t, s, "tools/call", params)))
		r.expect(t, 0, "refused")
	}
}

func TestOurToolsMustBeInspectable(t *testing.T) {
	const twoCommands = `{"command":"ls | wc","command":"rm f"}`
	for _, config := range []sink.Config{denyAll, warnAll} {
		var blocked []sink.Verdict
		config.OnBlocked = func(_ string, d sink.Decision) { blocked = append(blocked, d.Verdict) }
		r := newRig(t, config)
		s := server.NewMCPServer("host", "1", r.protect())
		r.addOwn(s)

		call(t.Context(), t, s, "execute_command", pipeline)
		result := call(t.Context(), t, s, "execute_command", twoCommands)
		if r.logs.Len() != 1 {
			t.Errorf("%s mode logged %v, want one warning", config.Mode, r.logs.All())
		}
		if config.Mode == sink.Warn {
			r.expect(t, 2, "allowed", "allowed")
			continue
		}
		r.expect(t, 1, "allowed", "refused")
		if got := testkit.Refused(t, result); got.Verdict != "deny_uninspectable" || len(blocked) != 1 {
			t.Errorf("refused as %+v; the callback heard %v", got, blocked)
		}
	}
}

func TestCallAnsweredBeforeOurHandlerIsRecorded(t *testing.T) {
	r := newRig(t, denyAll)
	s := server.NewMCPServer("host", "1", r.protect())
	s.Use(func(server.ToolHandlerFunc) server.ToolHandlerFunc {
		return func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultError("sign in first"), nil
		}
	})
	r.addOwn(s)
	call(t.Context(), t, s, "execute_command", pipeline)
	r.expect(t, 0, "allowed")
}
