//go:build unix

package shelltool_test

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/middleware/shelltool"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newServer(t *testing.T, config shellexec.Config, opts ...server.ServerOption) (s *server.MCPServer, root string) {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	config.Root, config.StateDir = testkit.TempDir(t), t.TempDir()
	executor := must(shellexec.New(config))
	t.Cleanup(func() { _ = executor.Close() })
	s = server.NewMCPServer("test", "1", opts...)
	shelltool.Register(s, executor)
	return s, config.Root
}

func connect(t *testing.T, c *client.Client, revision string) *client.Client {
	t.Helper()
	t.Cleanup(func() { _ = c.Close() })
	if err := c.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	must(c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: revision}}))
	return c
}

func overHTTP(t *testing.T, s *server.MCPServer, opts ...server.StreamableHTTPOption) func() *client.Client {
	t.Helper()
	web := httptest.NewServer(server.NewStreamableHTTPServer(s, opts...))
	t.Cleanup(web.Close)
	return func() *client.Client { return connect(t, must(client.NewStreamableHttpClient(web.URL)), "2025-06-18") }
}

func call(t *testing.T, c *client.Client, tool, command string) *mcp.CallToolResult {
	t.Helper()
	return must(c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: tool, Arguments: map[string]string{"command": command},
	}}))
}

func stdout(t *testing.T, c *client.Client, command string) string {
	t.Helper()
	result := call(t, c, "execute_command", command)
	if result.IsError {
		t.Fatalf("%s: %s", command, testkit.Text(result))
	}
	return result.StructuredContent.(map[string]any)["stdout"].(string)
}

func TestBehindTheGuard(t *testing.T) {
	guard := must(sink.New(sink.Config{ScreenAllStrArgs: true, Mode: sink.Deny}))
	s, root := newServer(t, shellexec.Config{}, server.WithToolHandlerMiddleware(middleware.New(guard)),
		server.WithOutputSchemaValidation())
	unsafe := func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		cmd := exec.CommandContext(ctx, "sh", "-c", request.GetString("command", ""))
		cmd.Dir = root
		return mcp.NewToolResultText("ran"), cmd.Run()
	}
	s.AddTool(mcp.NewTool("other"), unsafe)
	c := connect(t, must(client.NewInProcessClient(s)), "")

	if got := stdout(t, c, "echo a; echo $(echo b) | cat"); got != "a\nb\n" {
		t.Errorf("got %q", got)
	}
	if text := testkit.Text(call(t, c, "execute_command", "true; sudo true")); !strings.Contains(text,
		"DISALLOWED_CMD") {
		t.Errorf("the policy did not judge the command: %s", text)
	}
	// The exemption goes with the handler, not with the name.
	s.AddTool(mcp.NewTool("execute_command"), unsafe)
	const injection = "true; touch marker"
	for _, tool := range []string{"other", "execute_command"} {
		testkit.Refused(t, call(t, c, tool, injection))
	}
	if _, err := os.Stat(filepath.Join(root, "marker")); err == nil {
		t.Error("the injection ran")
	}
	must(unsafe(t.Context(),
		mcp.CallToolRequest{Params: mcp.CallToolParams{Arguments: map[string]any{"command": injection}}}))
	must(os.Stat(filepath.Join(root, "marker")))
}

const (
	leaveState = "mkdir -p sub; cd sub; export WHO=first; echo mine > $TMPDIR/note"
	showState  = `echo "${PWD##*/}" | grep -x sub; printenv WHO; cat $TMPDIR/note; true`
)

func TestSessionsShareNothing(t *testing.T) {
	s, _ := newServer(t, shellexec.Config{})
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	newClient := overHTTP(t, s)
	first, second := newClient(), newClient()
	stdout(t, first, leaveState)
	if got := stdout(t, first, showState); got != "sub\nfirst\nmine\n" {
		t.Errorf("the session lost its state: %q", got)
	}
	if got := stdout(t, second, showState); got != "" {
		t.Errorf("another session sees %q", got)
	}
	_ = first.Close()
	deadline := time.Now().Add(20 * time.Second)
	for ; len(must(os.ReadDir(temp))) != 1; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a session's directory outlived it")
		}
	}
}

func TestNoSessionIDMeansNoState(t *testing.T) {
	s, _ := newServer(t, shellexec.Config{})
	c := overHTTP(t, s, server.WithStateLess(true))()
	stdout(t, c, leaveState)
	if got := stdout(t, c, showState); got != "" {
		t.Errorf("a stateless client sees %q", got)
	}
}

func TestDescriptionFollowsThePolicy(t *testing.T) {
	describe := func(profile string) string {
		s, _ := newServer(t, shellexec.Config{Profile: profile})
		return s.GetTool("execute_command").Tool.Description
	}
	if text := describe("pipeline"); !strings.Contains(text, "tee") ||
		strings.Contains(describe("workspace"), " tee") || len(text) > 1500 {
		t.Errorf("got %s", text)
	}
}

func TestJobsBelongToTheirSession(t *testing.T) {
	s, _ := newServer(t, shellexec.Config{})
	newClient := overHTTP(t, s)
	owner, other := newClient(), newClient()
	send := func(c *client.Client, tool string, arguments map[string]any) *mcp.CallToolResult {
		return must(c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool,
			Arguments: arguments}}))
	}
	started := send(owner, "execute_command",
		map[string]any{"command": "echo mine; sleep 100", "run_in_background": true})
	id := started.StructuredContent.(map[string]any)["job_id"]
	if text := testkit.Text(send(other, "job", map[string]any{"action": "list"})); text != "[0 jobs]" {
		t.Errorf("another session lists %s", text)
	}
	for _, action := range []string{"output", "kill"} {
		if text := testkit.Text(send(other, "job", map[string]any{"action": action, "id": id})); !strings.Contains(text,
			"has no job") {
			t.Errorf("%s from another session: %s", action, text)
		}
	}
	text := testkit.Text(send(owner, "job", map[string]any{"action": "output", "id": id, "wait_ms": 20000}))
	if !strings.HasPrefix(text, "mine\n") || !strings.Contains(text, "is running") {
		t.Errorf("the owner got %s", text)
	}
}

func TestRefusalSaysThatTheQuestionWasNotSaved(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	executor := must(shellexec.New(shellexec.Config{Root: testkit.TempDir(t), StateDir: t.TempDir()}))
	t.Cleanup(func() { _ = executor.Close() })
	if err := os.WriteFile(filepath.Join(executor.StateDir(), "approvals"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s := server.NewMCPServer("test", "1")
	shelltool.Register(s, executor)
	if text := testkit.Text(call(t, overHTTP(t, s)(), "execute_command", "git push")); !strings.Contains(text,
		"could not be saved") {
		t.Errorf("got %s", text)
	}
}

func TestApproverAnswersInPlaceOfTheClient(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	executor := must(shellexec.New(shellexec.Config{Root: testkit.TempDir(t), StateDir: t.TempDir(),
		Ask: []policy.Rule{{Pattern: "echo"}}}))
	t.Cleanup(func() { _ = executor.Close() })
	s := server.NewMCPServer("test", "1")
	shelltool.Register(s, executor, shelltool.WithApprover(func(_ context.Context,
		q approval.Question) (approval.Answer, error) {
		if q.Command == "echo yes" {
			return approval.Once, nil
		}
		return approval.No, nil
	}))
	c := overHTTP(t, s)()
	if got := stdout(t, c, "echo yes"); got != "yes\n" {
		t.Errorf("the approved call printed %q", got)
	}
	if text := testkit.Text(call(t, c, "execute_command", "echo no")); !strings.Contains(text, "APPROVAL_REQUIRED") {
		t.Errorf("the declined call gave %s", text)
	}
}

// silentUser never answers.
type silentUser struct{}

func (silentUser) Elicit(ctx context.Context, _ mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAQuestionWaitsAsLongAsTheReloadedConfigSays(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	config := shellexec.Config{Root: testkit.TempDir(t), StateDir: t.TempDir(), Wait: time.Hour}
	executor := must(shellexec.New(config))
	t.Cleanup(func() { _ = executor.Close() })
	s := server.NewMCPServer("test", "1")
	shelltool.Register(s, executor)
	config.Wait = time.Millisecond
	if err := executor.Reload(config); err != nil {
		t.Fatal(err)
	}
	session := server.NewInProcessSessionWithHandlers("id", nil, silentUser{}, nil)
	session.SetClientCapabilities(mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapability{}})
	ctx, cancel := context.WithTimeout(s.WithContext(t.Context(), session), time.Minute)
	defer cancel()
	request := mcp.CallToolRequest{Params: mcp.CallToolParams{Arguments: map[string]any{"command": "git push"}}}
	text := testkit.Text(must(s.GetTool("execute_command").Handler(ctx, request)))
	if ctx.Err() != nil || !strings.Contains(text, "has not answered yet") {
		t.Errorf("got %s, %v", text, ctx.Err())
	}
}
