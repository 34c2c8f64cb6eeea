//go:build unix

package middleware_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

func TestCommandArgsBeforeARealShell(t *testing.T) {
	r := newRig(t, sink.Config{CommandArgs: []string{"command"}, Commands: &sink.Commands{
		Allow: []policy.Rule{{Pattern: "echo"}, {Pattern: "grep"}},
		Ask:   []policy.Rule{{Pattern: "mkdir"}},
	}})
	run := func(line string, opts ...server.ServerOption) (result *mcp.CallToolResult, marked bool) {
		dir := t.TempDir()
		s := server.NewMCPServer("device", "1", opts...)
		s.AddTool(mcp.NewTool("shell"),
			func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				cmd := exec.CommandContext(ctx, "sh", "-c", request.GetString("command", ""))
				cmd.Dir = dir
				out, err := cmd.CombinedOutput()
				return mcp.NewToolResultText(string(out)), err
			})
		arguments, _ := json.Marshal(map[string]string{"command": line})
		result = call(t.Context(), t, s, "shell", string(arguments))
		_, err := os.Stat(filepath.Join(dir, "marker"))
		return result, err == nil
	}

	const pipeline = "echo level 80 | grep level 2>&1"
	if result, _ := run(pipeline, r.protect()); strings.TrimSpace(testkit.Text(result)) != "level 80" {
		t.Errorf("an allowed pipeline gave %q", testkit.Text(result))
	}
	for _, line := range []string{
		"echo $(touch marker)", "echo a > marker", "x=touch; $x marker", "env sh -c 'touch marker'",
		"echo touch marker | sh", "mkdir marker",
	} {
		if _, marked := run(line); !marked {
			t.Errorf("%s: harmless without the guard", line)
		}
		if result, marked := run(line, r.protect()); marked || !result.IsError {
			t.Errorf("%s: ran behind the guard: %s", line, testkit.Text(result))
		}
	}
}
