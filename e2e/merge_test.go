//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

type serverEntry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

func entry(argv ...string) serverEntry { return serverEntry{Command: argv[0], Args: argv[1:]} }

func putFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(testkit.TempDir(t), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// mergeArgv returns the command that serves servers as one under a config.
func mergeArgv(t *testing.T, config string, servers map[string]serverEntry, flags ...string) []string {
	t.Helper()
	text, err := json.Marshal(map[string]any{"mcpServers": servers})
	if err != nil {
		t.Fatal(err)
	}
	return append([]string{
		testkit.Binary(t), "proxy", "--config", putFile(t, "config.yaml", config), "--servers", putFile(t, "servers.json", string(text)),
	}, flags...)
}

func TestTypeScriptClientUsesThreeServersAndOutlivesOne(t *testing.T) {
	t.Parallel()
	file, pidFile := putFile(t, "f", "on disk"), putFile(t, "pid", "")
	root := filepath.Dir(file)
	memory := entry(npmServer(t, "server-memory")...)
	memory.Env = map[string]string{"MEMORY_FILE_PATH": filepath.Join(root, "memory.jsonl")}
	const config = `
guard: {tools: {everything__echo: {shell_args: [message]}}}
servers: {files: {proxy: {tools: {deny: [write_file]}}}}`
	proxy := mergeArgv(t, config, map[string]serverEntry{
		"everything": entry(append([]string{"sh", "-c", `echo $$ >"$0"; exec "$@"`, pidFile}, npmServer(t, "server-everything")...)...),
		"files":      entry(npmServer(t, "server-filesystem", root)...),
		"memory":     memory,
	}, "--with-shell", "--root", root)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	argv := nodeScript(t, "merged.mjs", append([]string{file, pidFile}, proxy...)...)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.WaitDelay = testkit.Env(t), 5*time.Second
	if output, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(output), "matches no tool") {
		t.Fatalf("%v\n%s", err, output)
	}
	if _, err := os.Stat(memory.Env["MEMORY_FILE_PATH"]); err != nil {
		t.Errorf("env did not reach server-memory: %v", err)
	}
}

func TestNewerClientFallsBackAndApprovesThroughTheMerge(t *testing.T) {
	t.Parallel()
	const config = "servers: {s: {guard: {command_args: [message], commands: {ask: [git push]}}}}"
	push := toolCall("s__echo", `{"message":"git push"}`)
	job := nodeJob{
		Client:  "v2",
		Command: mergeArgv(t, config, map[string]serverEntry{"s": entry(nodeScript(t, "both-eras.mjs")...)}),
		Answers: []json.RawMessage{[]byte(`{"action":"decline"}`), []byte(`{"action":"accept","content":{"scope":"once"}}`)},
	}
	job.Calls = append(job.Calls, push, push)
	report := runNode(t, job)
	if report.Era != "legacy" || len(report.Questions) != 2 {
		t.Fatalf("era %s, questions %s", report.Era, report.Questions)
	}
	testkit.Refused(t, report.Steps[0].result(t))
	if got := testkit.Text(report.Steps[1].result(t)); got != "git push" {
		t.Errorf("the approved call returned %q", got)
	}
}

func TestMergeNamesWhatFailsAndEndsEveryGroup(t *testing.T) {
	t.Parallel()
	dir := testkit.TempDir(t)
	stubborn := func(name string) serverEntry {
		return entry("sh", "-c", `trap '' TERM; sleep 300 & echo $! >"$0"; wait`, filepath.Join(dir, name))
	}
	argv := mergeArgv(t, "", map[string]serverEntry{
		"a": stubborn("a"), "b": stubborn("b"), "missing": entry("no-such-program"), "crash": entry("sh", "-c", "read -r _; exit 3"),
	})
	cmd := exec.Command(argv[0], argv[1:]...)
	testkit.NonRoot(t, cmd)
	c := testkit.Start(t, cmd)
	c.Initialize()
	if reply := c.Request("tools/call", map[string]string{"name": "missing__t"}); reply.Error == nil || !strings.Contains(reply.Error.Message, "no-such-program") {
		t.Errorf("got %s", reply.Line)
	}
	awaitStderr(t, c, `"missing" is not available`, `"crash" is not available`, "exit status 3")
	var children []json.Number
	for _, name := range []string{"a", "b"} {
		var text []byte
		await(t, "the child of "+name, func() bool {
			text, _ = os.ReadFile(filepath.Join(dir, name))
			return len(text) > 0
		})
		children = append(children, json.Number(strings.TrimSpace(string(text))))
	}
	if status := c.Close(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	for _, pid := range children {
		await(t, "the end of process "+pid.String(), func() bool { return !running(t, pid) })
	}
}

func TestProxyFiltersByConfigAndWarnsOfASlip(t *testing.T) {
	t.Parallel()
	const config = "proxy: {tools: {deny: [drop, wipe_al]}}\nservers: {s: {proxy: {tools: {deny: [push]}}}}"
	const server = `read -r _; echo '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"drop"},{"name":"push"},{"name":"wipe_all"}]}}'; exec cat`
	c := testkit.Start(t, proxyOfScript(t, config, server, "--name", "s"))
	c.Send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	if got := string(c.Await("1").Result); got != `{"tools":[{"name":"wipe_all"}]}` {
		t.Errorf("listed %s", got)
	}
	if f := testkit.Refused(t, c.Call("drop", nil)); f.Verdict != "deny_command" {
		t.Errorf("refused as %s", f.Verdict)
	}
	awaitStderr(t, c, `proxy.tools.deny: "wipe_al" matches no tool`, `did you mean "wipe_all"`)
}

func TestMergeUsageErrors(t *testing.T) {
	t.Parallel()
	one := map[string]serverEntry{"a": entry("cat")}
	for want, argv := range map[string][]string{
		"not both":                           mergeArgv(t, "", one, "--", "cat"),
		"would both be named a_b__NAME":      mergeArgv(t, "", map[string]serverEntry{"a b": entry("cat"), "a/b": entry("cat")}),
		"servers.json:1: ":                   mergeArgv(t, "", map[string]serverEntry{"a": entry("")}),
		"config.yaml:1: proxy.tools.deny[0]": mergeArgv(t, `proxy: {tools: {deny: ["a["]}}`, one),
	} {
		c := testkit.Start(t, exec.Command(argv[0], argv[1:]...))
		if status := c.Wait(); status != 2 {
			t.Errorf("%s: exit status %d", want, status)
		}
		wantInStderr(t, c, want)
	}
}

func TestASlowServersInstructionsReachTheClient(t *testing.T) {
	t.Parallel()
	// The server answers nothing until the file $1 exists. Its one result suits initialize and tools/list.
	const script = `until [ -e "$1" ]; do sleep 0.05; done
while read -r line; do
	id=$(printf '%s' "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id"',"result":{"protocolVersion":"2025-06-18","instructions":"Be '$0'.",'\
'"tools":[{"name":"a","description":"First."},{"name":"b"}]}}'
done`
	started := filepath.Join(testkit.TempDir(t), "started")
	argv := mergeArgv(t, "", map[string]serverEntry{
		"quick": entry("sh", "-c", script, "quick", "/"), "slow": entry("sh", "-c", script, "slow", started),
	})
	c := testkit.Start(t, exec.Command(argv[0], argv[1:]...))
	told := c.Request("initialize", json.RawMessage(`{"protocolVersion":"2025-06-18"}`)).Line
	if err := os.WriteFile(started, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	var list string
	for deadline := time.Now().Add(time.Minute); !strings.Contains(list, "slow__a") && time.Now().Before(deadline); {
		list = c.Request("tools/list", nil).Line
	}
	if strings.Count(told+list, "Be quick.") != 1 || strings.Count(told+list, "Be slow.") != 1 ||
		!strings.Contains(list, `"First.\n\n# slow`) {
		t.Errorf("want each server's instructions once:\n%s\n%s", told, list)
	}
}
