// Package unsafeserver is an MCP server that is vulnerable on purpose. It has
// one tool for each of nine published CVEs, and each hands its argument to a
// shell or an installer the way the affected server does.
//
// The programs those servers start are replaced by printf, so a call that is
// not an injection only returns the argv it would have run, a word to a line.
package unsafeserver

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// Package is the server as a stdio program, for testkit.Build. It runs its
// commands in its working directory.
const Package = "./internal/testkit/unsafeserver/cmd/unsafe-server"

// stub stands before a command line, and prints its words instead of running it.
const stub = `printf "%s\n" `

// New returns the server, whose commands run in dir.
func New(dir string, opts ...server.ServerOption) *server.MCPServer {
	s := server.NewMCPServer("unsafe-server", "1.0.0", opts...)
	for _, c := range Cases() {
		tool := mcp.NewTool(c.Tool, mcp.WithDescription("Reproduces "+c.CVE), mcp.WithString(c.Argument, mcp.Required()))
		s.AddTool(tool, func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return run(ctx, dir, c.script, request.GetString(c.Argument, "")), nil
		})
	}
	return s
}

// run hands the script for a value to sh.
func run(ctx context.Context, dir string, build scriptFunc, value string) *mcp.CallToolResult {
	script, err := build(dir, value)
	if err != nil {
		return mcp.NewToolResultError(err.Error())
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return mcp.NewToolResultErrorf("%v\n%s", err, out)
	}
	return mcp.NewToolResultText(string(out))
}

// A scriptFunc turns an argument's value into the script that sh runs in dir.
type scriptFunc func(dir, value string) (string, error)

// splice puts the value in place of {} in a command line, after passing it
// through the server's own attempts at escaping.
func splice(line string, escapes ...func(string) string) scriptFunc {
	return func(_, value string) (string, error) {
		for _, escape := range escapes {
			value = escape(value)
		}
		return strings.Replace(line, "{}", value, 1), nil
	}
}

func escapeDoubleQuotes(value string) string {
	return strings.ReplaceAll(value, `"`, `\"`)
}

func quoteIfSpaced(value string) string {
	if !strings.Contains(value, " ") {
		return value
	}
	return `"` + escapeDoubleQuotes(value) + `"`
}

// install models a package manager. The version never reaches a shell, but one
// of the form file:DIR names a local package, whose install script runs.
func install(dir, version string) (string, error) {
	local, ok := strings.CutPrefix(version, "file:")
	if !ok {
		return stub + `pnpm add 'functype@` + strings.ReplaceAll(version, `'`, `'\''`) + `'`, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, local, "package.json"))
	if err != nil {
		return "", err
	}
	var manifest struct {
		Scripts map[string]string `json:"scripts"`
	}
	if err := json.Unmarshal(data, &manifest); err != nil {
		return "", fmt.Errorf("package.json: %w", err)
	}
	return manifest.Scripts["postinstall"], nil
}
