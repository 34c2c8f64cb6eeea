//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

const screenAll = "guard: {mode: deny, screen_all_str_args: true}\nshell: {allow: [cat, grep, wc]}"

func toolCall(name, arguments string) mcp.CallToolParams {
	return mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}
}

func TestTypeScriptClientsSeeTheSameThroughTheProxy(t *testing.T) {
	root := testkit.TempDir(t)
	if err := os.WriteFile(filepath.Join(root, "f"), []byte("x1\ny\nx2\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for name, tt := range map[string]struct {
		server  []string
		v2Era   string
		calls   []mcp.CallToolParams
		hostile mcp.CallToolParams
	}{
		"everything": {npmServer(t, "server-everything"), "legacy", []mcp.CallToolParams{
			toolCall("echo", `{"message":"héllo <world> 😀"}`),
			toolCall("get-sum", `{"a":2,"b":3.5}`),
			toolCall("get-tiny-image", `{}`),
			toolCall("get-structured-content", `{"location":"Chicago"}`),
			toolCall("trigger-elicitation-request", `{}`),
		}, toolCall("get-structured-content", `{"location":"a; id"}`)},
		"filesystem": {npmServer(t, "server-filesystem", root), "legacy", []mcp.CallToolParams{
			toolCall("read_text_file", `{"path":"`+root+`/f"}`),
			toolCall("list_directory", `{"path":"`+root+`"}`),
		}, toolCall("read_text_file", `{"path":"$(id)"}`)},
		"both eras": {nodeScript(t, "both-eras.mjs"), "modern", []mcp.CallToolParams{
			toolCall("echo", `{"message":"hello"}`),
		}, toolCall("echo", `{"message":"a | id"}`)},
		"no tools": {nodeScript(t, "both-eras.mjs", "--no-tools"), "modern", nil, toolCall("echo", `{"message":"a | id"}`)},
	} {
		for client, era := range map[string]string{"v1": "legacy", "v2": tt.v2Era} {
			t.Run(name+"/"+client, func(t *testing.T) {
				t.Parallel()
				job := nodeJob{Client: client, Command: tt.server, Calls: tt.calls, Answers: []json.RawMessage{[]byte(`{"action":"decline"}`)}}
				var direct nodeReport
				if tt.calls != nil { // a client cannot list a server without tools
					direct = runNode(t, job)
				}
				job.Command = proxyArgv(t, screenAll, []string{"--with-shell", "--root", root}, tt.server...)
				job.Calls = append(slices.Clone(tt.calls), tt.hostile, toolCall("execute_command", `{"command":"cat f | grep x | wc -l"}`))
				proxied := runNode(t, job)

				if proxied.Era != era {
					t.Errorf("era %s, want %s", proxied.Era, era)
				}
				wantSameThenShell(t, direct, proxied)
				testkit.Refused(t, proxied.Steps[len(tt.calls)].result(t))
				shell := proxied.Steps[len(tt.calls)+1]
				output, _ := shell.result(t).StructuredContent.(map[string]any)
				if stdout, _ := output["stdout"].(string); strings.TrimSpace(stdout) != "2" {
					t.Errorf("execute_command: %s", shell.Result)
				}
			})
		}
	}
}

// wantSameThenShell checks that proxied begins with all of direct, and goes on to
// list execute_command.
func wantSameThenShell(t *testing.T, direct, proxied nodeReport) {
	t.Helper()
	same := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	n := len(direct.Tools)
	if len(proxied.Tools) <= n || !slices.EqualFunc(proxied.Tools[:n], direct.Tools, same) {
		t.Fatalf("tools differ:\n%s\n%s", direct.Tools, proxied.Tools)
	}
	if !slices.ContainsFunc(proxied.Tools[n:], func(tool json.RawMessage) bool { return bytes.Contains(tool, []byte(`"name":"execute_command"`)) }) {
		t.Errorf("added tools: %s", proxied.Tools[n:])
	}
	for i, want := range direct.Steps {
		if got := proxied.Steps[i]; want.result(t).IsError || !same(got.Result, want.Result) {
			t.Errorf("call %d:\ndirect:  %s\nproxied: %s %s", i, want.Result, got.Result, got.Error)
		}
	}
	if !slices.EqualFunc(proxied.Questions, direct.Questions, same) {
		t.Errorf("questions differ:\n%s\n%s", direct.Questions, proxied.Questions)
	}
}
