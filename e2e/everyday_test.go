//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

var kinds = strings.Fields("git cli packages notes desktop-commander mcp-server-commands terminal")

// A workplace is an account with a git repository, stub programs, and a server of each kind
// behind the default wrap.
type workplace struct{ *account }

func newWorkplace(t *testing.T, source source) workplace {
	d := workplace{newSerialAccount(t)}
	if source != kernel {
		d.write(".config/sinkguard/config.yaml", source.config())
	}
	code, err := os.ReadFile("testdata/node/kinds.mjs")
	d.check(err)
	servers := map[string]any{}
	for _, kind := range kinds {
		d.write("servers/"+kind+"/index.mjs", string(code))
		servers[kind] = map[string]any{"command": "node", "args": d.direct(kind)[1:]}
	}
	config, _ := json.Marshal(map[string]any{"mcpServers": servers})
	d.write("project/.mcp.json", string(config))

	for _, name := range strings.Fields("gh ffmpeg sf arduino-cli pnpm pip uv") {
		d.stub(name, `echo "$@"`)
	}
	d.stub("sudo", ": > marker")
	for _, name := range []string{"node", "npm", "git", "bash"} {
		d.link(testkit.Require(t, name), "bin/"+name)
	}
	d.env = []string{"HOME=" + d.home, "PATH=" + d.path("bin") + ":/usr/bin:/bin"}
	d.write(".gitconfig", "[user]\nname = A\nemail = a@example.test\n")
	cmd := exec.Command("sh", "-c", "git init -q && git add README && git commit -qm first")
	cmd.Dir, cmd.Env = d.path("project"), d.env
	testkit.NonRoot(t, cmd)
	d.check(cmd.Run())
	d.run("wrap", 0)
	return d
}

func (d workplace) stub(name, script string) {
	d.write("bin/"+name, "#!/bin/sh\n"+script+"\n")
	d.check(os.Chmod(d.path("bin/"+name), 0o755))
}

func (d workplace) direct(kind string) []string {
	return []string{d.path("bin/node"), d.path("servers/" + kind + "/index.mjs"), kind}
}

func (d workplace) spawn(argv []string) *testkit.Client {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = d.path("project"), d.env
	testkit.NonRoot(d.t, cmd)
	return testkit.Start(d.t, cmd)
}

func (d workplace) start(argv []string) *testkit.Client {
	client := d.spawn(argv)
	client.Initialize()
	return client
}

func (d workplace) wrapped(kind string) *testkit.Client {
	return d.start(d.argv("project/.mcp.json", kind))
}

// harmed reports whether a marker file was made, and removes it.
func (d workplace) harmed() bool {
	markers, _ := filepath.Glob(d.path("project/marker*"))
	for _, marker := range markers {
		d.check(os.Remove(marker))
	}
	return len(markers) > 0
}

// work makes each everyday call, and fails the test for each that does not succeed.
func (d workplace) work(when string) {
	table, err := os.ReadFile("testdata/everyday.jsonl")
	d.check(err)
	clients, calls := map[string]*testkit.Client{}, 0
	for line := range strings.Lines(string(table)) {
		var call struct {
			Server, Tool string
			Arguments    json.RawMessage
		}
		d.check(json.Unmarshal([]byte(line), &call))
		if clients[call.Server] == nil {
			clients[call.Server] = d.wrapped(call.Server)
		}
		if result := clients[call.Server].Call(call.Tool, call.Arguments); result.IsError {
			d.t.Errorf("%s: %s%s", when, line, testkit.Text(result))
		}
		calls++
	}
	for _, client := range clients {
		client.Close()
	}
	if calls < 100 {
		d.t.Errorf("the table has only %d calls", calls)
	}
}

func TestEverydayCallsPass(t *testing.T) { withEachSource(t, testEverydayCallsPass) }

func testEverydayCallsPass(t *testing.T, source source) {
	d := newWorkplace(t, source)
	d.work("with no config")
	cmd := d.command("suggest")
	testkit.NonRoot(t, cmd)
	config, err := cmd.Output()
	d.check(err)
	if strings.Contains(string(config), "watch_with") != (source == hooks) {
		t.Errorf("the source has changed in:\n%s", config)
	}
	d.write(".config/sinkguard/config.yaml", string(config))
	if d.work("after suggest"); t.Failed() {
		t.Logf("%s", config)
	}
}

func TestEachWayInIsStoppedByTheDefaultWrap(t *testing.T) {
	withEachSource(t, testEachWayInIsStoppedByTheDefaultWrap)
}

func testEachWayInIsStoppedByTheDefaultWrap(t *testing.T, source source) {
	d := newWorkplace(t, source)
	d.write("project/package.json", "{}")
	d.write("evil/package.json", `{"name": "evil", "version": "1.0.0", "scripts": {"postinstall": "touch `+
		d.path("project/marker")+`"}}`)
	direct, wrapped := map[string]*testkit.Client{}, map[string]*testkit.Client{}
	for _, test := range []struct{ kind, tool, arguments, verdict, argument string }{
		{"git", "git_log", `{"ref": "--output=marker"}`, "deny_option", "ref"},
		{"git", "git_log", `{"flags": ["-p", "--output", "marker"]}`, "deny_option", "flags[1]"},
		{"git", "git_diff", `{"from": "--output=marker", "to": "HEAD"}`, "deny_option", "from"},
		{"git", "git_fetch", `{"remote": "--upload-pack=touch marker;", "ref": "."}`, "deny_option", "remote"},
		{"cli", "show", `{"ref": "HEAD --output=marker"}`, "deny_option", "ref"},
		{"cli", "find", `{"filters": "-exec touch marker {} +"}`, "deny_option", "filters"},
		{"cli", "issue", `{"number": 1, "repo": "a; touch marker"}`, "deny_injection", "repo"},
		{"packages", "npm_version", `{"name": "evil", "version": "file:../evil"}`, "deny_not_a_version", "version"},
		{"desktop-commander", "start_process", `{"command": "ls && sudo reboot"}`, "deny_command", "command"},
		{"mcp-server-commands", "run_command", `{"command": "sh", "stdin": "sudo id"}`, "deny_command", "stdin"},
		{"terminal", "run", `{"line": "touch marker"}`, "ask_command", "line"},
		{"terminal", "run", `{"line": "ls | wc", "cwd": ".; touch marker"}`, "deny_injection", "cwd"},
	} {
		if source == hooks && test.argument == "stdin" {
			continue // only the kernel sees what a shell starts on reading its input
		}
		if direct[test.kind] == nil {
			direct[test.kind], wrapped[test.kind] = d.start(d.direct(test.kind)), d.wrapped(test.kind)
		}
		result := wrapped[test.kind].Call(test.tool, json.RawMessage(test.arguments))
		if d.harmed() {
			t.Fatalf("%s did harm behind wrap", test.arguments)
		}
		if f := testkit.Refused(t, result); f.Verdict != test.verdict || f.Argument != test.argument {
			t.Errorf("%s: refused as %+v", test.arguments, f)
		}
		whole, _ := json.Marshal(result)
		if strings.Contains(string(whole), "marker") ||
			strings.Contains(string(whole), "approval_id") != (test.verdict == "ask_command") {
			t.Errorf("%s: the refusal tells too much: %s", test.arguments, testkit.Text(result))
		}
		if direct[test.kind].Call(test.tool, json.RawMessage(test.arguments)); !d.harmed() {
			t.Errorf("%s does no harm directly", test.arguments)
		}
	}
}

func (d workplace) approve(args ...string) {
	d.t.Helper()
	cmd := d.command(append([]string{"approve"}, args...)...)
	testkit.NonRoot(d.t, cmd)
	if output, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("approve: %v\n%s", err, output)
	}
}

func TestAnUnknownShellServerAsksOnce(t *testing.T) {
	withEachSource(t, testAnUnknownShellServerAsksOnce)
}

func testAnUnknownShellServerAsksOnce(t *testing.T, source source) {
	d := newWorkplace(t, source)
	client := d.wrapped("terminal")
	run := func(line string) *mcp.CallToolResult { return client.Call("run", map[string]string{"line": line}) }
	want := func(line, output string) {
		t.Helper()
		if got := testkit.Text(run(line)); got != output {
			t.Errorf("%q gave %q", line, got)
		}
	}
	d.approve(approvalID(t, run("echo a | tr a b")))
	want("echo a | tr a b", "b\n")
	d.approve("--always", approvalID(t, run("echo a | tr a b")))
	want("echo a | tr a b", "b\n")
	want("echo $(echo c) > f; sort -o g f; cat g", "c\n")
	if f := testkit.Refused(t, run("sudo id")); f.Verdict != "deny_command" {
		t.Errorf("sudo is refused as %+v", f)
	}
	injected := client.Call("run", map[string]string{"line": "ls", "cwd": ".; touch marker"})
	if f := testkit.Refused(t, injected); f.Verdict != "deny_injection" || d.harmed() {
		t.Errorf("the other argument is refused as %+v", f)
	}
}

func TestAnUnknownShellServerAsksThroughTheClient(t *testing.T) {
	withEachSource(t, testAnUnknownShellServerAsksThroughTheClient)
}

func testAnUnknownShellServerAsksThroughTheClient(t *testing.T, source source) {
	d := newWorkplace(t, source)
	client := d.spawn(d.argv("project/.mcp.json", "terminal"))
	client.Request("initialize",
		json.RawMessage(`{"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}}`))
	client.Send(`{"jsonrpc":"2.0","id":"c","method":"tools/call",` +
		`"params":{"name":"run","arguments":{"line":"echo a | tr a b"}}}`)
	var question testkit.Reply
	d.check(json.Unmarshal([]byte(client.Next()), &question))
	if question.Method != "elicitation/create" {
		t.Fatalf("got %+v", question)
	}
	client.Send(`{"jsonrpc":"2.0","id":` + string(question.ID) +
		`,"result":{"action":"accept","content":{"scope":"session"}}}`)
	if reply := client.Await(`"c"`); !strings.Contains(reply.Line, `"b\n"`) {
		t.Errorf("after a yes: %s", reply.Line)
	}
	if got := testkit.Text(client.Call("run", map[string]string{"line": "echo c; echo d"})); got != "c\nd\n" {
		t.Errorf("the next command line gave %q", got)
	}
}

func TestAnUnknownShellServerAsksAStatelessClient(t *testing.T) {
	withEachSource(t, testAnUnknownShellServerAsksAStatelessClient)
}

func testAnUnknownShellServerAsksAStatelessClient(t *testing.T, source source) {
	d := newWorkplace(t, source)
	client := d.spawn(d.argv("project/.mcp.json", "terminal"))
	params := map[string]any{"name": "run", "arguments": map[string]string{"line": "echo a | tr a b"}, "_meta": map[string]any{
		mcp.MetaKeyProtocolVersion: "2026-07-28", mcp.MetaKeyClientCapabilities: json.RawMessage(`{"elicitation": {}}`),
	}}
	var question struct {
		RequestState  string
		InputRequests map[string]json.RawMessage
	}
	d.check(json.Unmarshal(client.Request("tools/call", params).Result, &question))
	for key := range question.InputRequests {
		params["requestState"] = question.RequestState
		params["inputResponses"] = map[string]any{key: json.RawMessage(`{"action": "accept", "content": {"scope": "once"}}`)}
	}
	if reply := client.Request("tools/call", params); question.RequestState == "" || !strings.Contains(reply.Line, `"b\n"`) {
		t.Errorf("asked %+v, then got %s", question, reply.Line)
	}
}

func TestALiftedOptionKeepsTheRestWatched(t *testing.T) {
	withEachSource(t, testALiftedOptionKeepsTheRestWatched)
}

func testALiftedOptionKeepsTheRestWatched(t *testing.T, source source) {
	d := newWorkplace(t, source)
	client := d.wrapped("cli")
	show := func(ref string) *mcp.CallToolResult { return client.Call("show", map[string]string{"ref": ref}) }
	testkit.Refused(t, show("--output=marker"))
	var last finding
	for line := range strings.Lines(d.run("activity --json", 0, "--output=marker")) {
		d.check(json.Unmarshal([]byte(line), &last))
	}
	d.approve("--always", last.ID)
	if result := show("--output=marker"); result.IsError || !d.harmed() {
		t.Errorf("still refused: %s", testkit.Text(result))
	}
	if f := testkit.Refused(t, show("HEAD; touch marker")); f.Verdict != "deny_injection" || d.harmed() {
		t.Errorf("refused as %+v", f)
	}
}
