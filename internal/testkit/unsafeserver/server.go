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
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// Package is the server as a stdio program, for testkit.Build. It runs its commands in its
// working directory. An argument, if it gets one, is a JSON list of further splices to serve.
const Package = "./internal/testkit/unsafeserver/cmd/unsafe-server"

// Stub stands before a command line, and prints its words instead of running it.
const Stub = `printf "%s\n" `

// A Splice is one argument that a tool puts into a command line. Of an object, it takes the keys.
type Splice struct {
	Tool, Argument string
	// Line has the value in place of {}. In {escaped} each " is escaped, and {quoted} also puts a value
	// with a space in quotes. {version} is safe from the shell, but a local package's install script runs.
	Line string
}

// New returns the server with the tools of [Cases], whose commands run in dir.
func New(dir string, opts ...server.ServerOption) *server.MCPServer {
	s := server.NewMCPServer("unsafe-server", "1.0.0", opts...)
	for _, c := range Cases() {
		tool := mcp.NewTool(c.Tool, mcp.WithDescription("Reproduces "+c.CVE),
			mcp.WithString(c.Argument, mcp.Required()))
		s.AddTool(tool, Handler(dir, []Splice{{c.Tool, c.Argument, c.line}}))
	}
	return s
}

// Handler has sh run the line of the first splice that a call has the argument for.
func Handler(dir string, splices []Splice) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		i := slices.IndexFunc(splices, func(s Splice) bool {
			return s.Tool == request.Params.Name && request.GetArguments()[s.Argument] != nil
		})
		if i < 0 {
			return mcp.NewToolResultError("no argument of this call reaches a shell"), nil
		}
		keys, _ := request.GetArguments()[splices[i].Argument].(map[string]any)
		value := request.GetString(splices[i].Argument, strings.Join(slices.Sorted(maps.Keys(keys)), " "))
		cmd := exec.CommandContext(ctx, "sh", "-c", script(dir, splices[i].Line, value))
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			return mcp.NewToolResultErrorf("%v\n%s", err, out), nil
		}
		return mcp.NewToolResultText(string(out)), nil
	}
}

func script(dir, line, value string) string {
	if local, ok := strings.CutPrefix(value, "file:"); ok && strings.Contains(line, "{version}") {
		var manifest struct{ Scripts struct{ Postinstall string } }
		data, _ := os.ReadFile(filepath.Join(dir, local, "package.json"))
		_ = json.Unmarshal(data, &manifest) // with no manifest, nothing runs
		return manifest.Scripts.Postinstall
	}
	escaped, quoted := strings.ReplaceAll(value, `"`, `\"`), value
	if strings.Contains(value, " ") {
		quoted = `"` + escaped + `"`
	}
	return strings.NewReplacer("{}", value, "{escaped}", escaped, "{quoted}", quoted,
		"{version}", strings.ReplaceAll(value, `'`, `'\''`)).Replace(line)
}
