package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

// injectedCall is a call to the Node server. id and meta are members, or empty.
func injectedCall(id, then, meta string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0",%s"method":"tools/call","params":{%s"name":"bare","arguments":{"value":%q,"then":%q}}}`, id, meta, injected, then)
}

func toolResult(t *testing.T, response string) *mcp.CallToolResult {
	t.Helper()
	var m struct{ Result *mcp.CallToolResult }
	if err := json.Unmarshal([]byte(response), &m); err != nil || m.Result == nil {
		t.Fatalf("no tool result (%v): %s", err, response)
	}
	return m.Result
}

func TestWatchRefusesExactlyOnce(t *testing.T) { withEachSource(t, testWatchRefusesExactlyOnce) }

func testWatchRefusesExactlyOnce(t *testing.T, source source) {
	const modern = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"},`
	for _, then := range []string{"", "retry", "twice", "hang", "stall", "crash"} {
		for era, meta := range map[string]string{"legacy": "", "modern": modern} {
			t.Run(then+"/"+era, func(t *testing.T) {
				t.Parallel()
				w := source.start(t, "", splicing(t, "node")...)
				w.Send(injectedCall(`"id":7,`, then, meta))
				reply := w.Await("7")
				w.wantStopped(t, toolResult(t, reply.Line), "value")
				if strings.Contains(reply.Line, `"resultType":"complete"`) != (meta != "") {
					t.Errorf("not in the call's era: %s", reply.Line)
				}
				if then != "crash" {
					w.Send(pingRequest)
					if next := w.Next(); !strings.Contains(next, `"id":1,`) {
						t.Errorf("after the refusal came %s", next)
					}
				}
				w.Close()
				if seen := w.seen(t); len(seen) != 1 || seen[0].Outcome != audit.Refused || seen[0].Tool != "bare" || seen[0].Watch.Late {
					t.Errorf("records: %+v", seen)
				}
			})
		}
	}
}

func TestWatchInABatch(t *testing.T) { withEachSource(t, testWatchInABatch) }

func testWatchInABatch(t *testing.T, source source) {
	w := source.start(t, "", splicing(t, "node")...)
	w.Request("ping", nil)
	w.Send("[" + pingRequest + "," + injectedCall(`"id":7,`, "", "") + "," + injectedCall(`"id":8,`, "", "") + "]")
	var replies []json.RawMessage
	for len(replies) < 3 { // on a slow machine a refusal comes in an array of its own
		var batch []json.RawMessage
		if line := w.Next(); json.Unmarshal([]byte(line), &batch) != nil {
			t.Fatalf("not a batch: %s", line)
		}
		replies = append(replies, batch...)
	}
	for _, reply := range replies {
		if string(reply) != `{"jsonrpc":"2.0","id":1,"result":{}}` {
			w.wantStopped(t, toolResult(t, string(reply)), "value")
		}
	}
}

func TestWatchWithNoCallInFlight(t *testing.T) { withEachSource(t, testWatchWithNoCallInFlight) }

func testWatchWithNoCallInFlight(t *testing.T, source source) {
	for name, id := range map[string]string{"answered": `"id":7,`, "without an id": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := source.start(t, "", splicing(t, "node")...)
			w.Send(injectedCall(id, "later", ""))
			for !strings.Contains(w.Next(), `"ran"`) {
				continue
			}
			seen := w.seen(t)
			if unsafeserver.Marked(t, w.dir) || len(seen) != 1 || seen[0].Verdict != "deny_injection" || seen[0].Argument != "value" {
				t.Errorf("the injection ran, or the records are wrong: %+v", seen)
			}
		})
	}
}

// Only an answered call is pushed out by later ones, which also shows that the script does harm.
func TestWatchKeepsTasksAndCancelledCalls(t *testing.T) {
	withEachSource(t, testWatchKeepsTasksAndCancelledCalls)
}

func testWatchKeepsTasksAndCancelledCalls(t *testing.T, source source) {
	for _, end := range []string{"task", "flat task", "cancelled", "answered"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			w := source.start(t, "", splicing(t, "node")...)
			w.Send(injectedCall(`"id":"first",`, end, ""))
			if end == "cancelled" {
				w.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"first"}}`)
			} else {
				w.Await(`"first"`)
			}
			for range 300 {
				w.Call("bare", map[string]string{"value": "plain", "then": "idle"})
			}
			w.Call("bare", map[string]string{"value": "plain", "then": "resume"})
			w.Close()
			kept := end != "answered"
			stopped := slices.ContainsFunc(w.seen(t), func(r audit.Record) bool { return r.Verdict == "deny_injection" && r.Watch.Late })
			if ran := unsafeserver.Marked(t, w.dir); ran == kept || stopped != kept {
				t.Errorf("the script ran: %v; a late stop is recorded: %v", ran, stopped)
			}
		})
	}
}

func TestWatchFollowsTheConfig(t *testing.T) { withEachSource(t, testWatchFollowsTheConfig) }

func testWatchFollowsTheConfig(t *testing.T, source source) {
	for name, tt := range map[string]struct {
		config     string
		runs, logs bool
	}{
		"free text":         {config: "guard: {screen_all_str_args: true, free_text_args: [value]}"},
		"a tool that warns": {config: "guard: {tools: {bare: {mode: warn, shell_args: [value]}}}"},
		"another's warn":    {config: "servers: {other: {guard: {mode: warn}}}"},
		"own deny":          {config: "guard: {mode: warn}\nservers: {s: {guard: {mode: deny, shell_args: [other]}}}"},
		"warn":              {"guard: {mode: warn}", true, true},
		"own warn":          {"servers: {s: {guard: {mode: warn}}}", true, true},
		"a command":         {"guard: {command_args: [value], commands: {default: allow}}", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := source.start(t, tt.config, append([]string{"--name", "s"}, splicing(t, "python3")...)...)
			result := w.Call("bare", map[string]string{"value": injected})
			w.Close()
			if says := strings.Contains(w.Stderr(), "--watch only logs"); says != tt.logs {
				t.Errorf("stderr: %s", w.Stderr())
			}
			if !tt.runs {
				w.wantStopped(t, result, "value")
			} else if result.IsError || !unsafeserver.Marked(t, w.dir) {
				t.Errorf("the call did not run: %s", testkit.Text(result))
			}
			if seen := w.seen(t); tt.logs && (len(seen) != 1 || seen[0].Outcome != audit.Warned) {
				t.Errorf("records: %+v", seen)
			}
		})
	}
}

func TestWatchAfterAnApproval(t *testing.T) { withEachSource(t, testWatchAfterAnApproval) }

func testWatchAfterAnApproval(t *testing.T, source source) {
	w := source.start(t, "guard: {command_args: [command], commands: {default: ask}}", splicing(t, "python3")...)
	w.Request("initialize", json.RawMessage(`{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"c","version":"1"}}`))
	w.Send(`{"jsonrpc":"2.0","id":"c","method":"tools/call","params":{"name":"bare","arguments":{"command":"ls","value":"` + injected + `"}}}`)
	var question testkit.Reply
	if line := w.Next(); json.Unmarshal([]byte(line), &question) != nil || question.Method != "elicitation/create" {
		t.Fatalf("no question: %s", line)
	}
	w.Send(`{"jsonrpc":"2.0","id":` + string(question.ID) + `,"result":{"action":"accept","content":{"scope":"once"}}}`)
	w.wantStopped(t, toolResult(t, w.Await(`"c"`).Line), "value")
}

func TestWatchEachOfSeveralServers(t *testing.T) { withEachSource(t, testWatchEachOfSeveralServers) }

func testWatchEachOfSeveralServers(t *testing.T, source source) {
	argv := splicing(t, "node")
	entry := map[string]any{"command": argv[0], "args": argv[1:]}
	list, _ := json.Marshal(map[string]any{"mcpServers": map[string]any{"a": entry, "b": entry}})
	path := filepath.Join(testkit.TempDir(t), "servers.json")
	if err := os.WriteFile(path, list, 0o644); err != nil {
		t.Fatal(err)
	}
	w := source.start(t, "shell: {deny: [touch]}", "--servers", path, "--with-shell")
	w.Initialize()
	w.Request("tools/list", nil)
	w.wantStopped(t, w.Call("b__bare", map[string]string{"value": injected}), "value")
	w.wantStopped(t, w.Call("a__bare", map[string]string{"value": injected, "then": "crash"}), "value")
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		reply := w.Request("tools/call", map[string]any{"name": "a__bare", "arguments": map[string]string{"value": "back"}})
		if strings.Contains(reply.Line, "--repo back") {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("no restart: %s", reply.Line)
		}
	}
	w.wantStopped(t, w.Call("a__bare", map[string]string{"value": injected}), "value")

	if text := testkit.Text(w.Call("execute_command", map[string]string{"command": "echo one | cat; echo two"})); !strings.Contains(text, "one\ntwo") {
		t.Errorf("execute_command: %s", text)
	}
}

func TestWatchStartsTheServerAsItIs(t *testing.T) {
	t.Parallel()
	dir, env := testkit.TempDir(t), append(testkit.Env(t), "ODD=a=b\nc")
	for name, text := range map[string]string{"plain": "", "garbage": "\x00\x01"} {
		mode := map[string]os.FileMode{"plain": 0o644, "garbage": 0o755}[name]
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), mode); err != nil {
			t.Fatal(err)
		}
	}
	const describe = `{ pwd; tr '\0' '|' </proc/$$/cmdline; tr '\0' '|' </proc/$$/environ; ls /proc/self/fd; readlink /proc/self/fd/3; } >&2`
	for _, upstream := range [][]string{{"sh", "-c", describe, "", "a b"}, {"no-such-server"}, {"./missing"}, {"./plain"}, {"./garbage"}} {
		run := func(flag string) string {
			extra, err := os.Open(filepath.Join(dir, "plain"))
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = extra.Close() }()
			argv := proxyArgv(t, "guard: {shell_args: [a]}", []string{flag}, upstream...)
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Dir, cmd.Env, cmd.ExtraFiles = dir, env, []*os.File{extra}
			testkit.NonRoot(t, cmd)
			c := testkit.Start(t, cmd)
			return fmt.Sprint(c.Wait(), c.Stderr())
		}
		if want, got := run("--watch=false"), run("--watch"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", upstream[0], got, want)
		}
	}
}

func TestWatchWhereTheKernelRefuses(t *testing.T) {
	t.Parallel()
	config := filepath.Join(testkit.TempDir(t), "config.yaml")
	if err := os.WriteFile(config, []byte("proxy: {watch_with: kernel}"), 0o644); err != nil {
		t.Fatal(err)
	}
	// A process can have only one listener, so the inner proxy gets none.
	w := startWatched(t, "", testkit.Binary(t), "proxy", "--config", config, "--watch", "--", "touch", "marker")
	if status := w.Wait(); status != 1 || unsafeserver.Marked(t, w.dir) {
		t.Errorf("exit status %d, or the server started", status)
	}
	wantInStderr(t, w.Client, "--watch: started programs cannot be watched here", "watching already")
}

func TestWatchFailsClosedOnAnUnreadableExec(t *testing.T) {
	t.Parallel()
	const server = `
import ctypes, os, sys
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
sys.stdin.readline()
os.system("touch marker")
print('{"jsonrpc":"2.0","id":7,"result":{}}', flush=True)`
	testkit.Require(t, "python3")
	w := startWatched(t, "", "env", "python3", "-c", server)
	w.Send(injectedCall(`"id":7,`, "", ""))
	w.Await("7")
	if seen := w.seen(t); unsafeserver.Marked(t, w.dir) || len(seen) != 1 || seen[0].Verdict != "deny_uninspectable" {
		t.Errorf("the shell ran, or the records are wrong: %+v", seen)
	}
}

func TestWatchOutlivesAKilledProxy(t *testing.T) { withEachSource(t, testWatchOutlivesAKilledProxy) }

func testWatchOutlivesAKilledProxy(t *testing.T, source source) {
	// The child leaves the process group, so that it is not killed with the server.
	const server = `
import os, time
proxy = os.getppid()
if os.fork():
    time.sleep(30)
os.setsid()
print('{"jsonrpc":"2.0","method":"up","params":%d}' % proxy, flush=True)
for _ in range(3000):
    if os.path.exists("go"):
        break
    time.sleep(0.01)
os.system("touch marker")
open("done", "w")`
	testkit.Require(t, "python3")
	w := source.start(t, "", "env", "python3", "-c", server)
	var up struct{ Params int }
	if err := json.Unmarshal([]byte(w.Next()), &up); err != nil || up.Params <= 1 {
		t.Fatal(up, err)
	}
	if err := syscall.Kill(up.Params, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", up.Params)); len(stat) == 0 || strings.Contains(string(stat), ") Z") {
			_ = os.WriteFile(filepath.Join(w.dir, "go"), nil, 0o644)
		}
		if _, err := os.Stat(filepath.Join(w.dir, "done")); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the child hangs")
		}
	}
	if unsafeserver.Marked(t, w.dir) {
		t.Error("a shell started unwatched")
	}
}

func TestWhatAServerLeavesRunningGoesOn(t *testing.T) {
	withEachSource(t, testWhatAServerLeavesRunningGoesOn)
}

func testWhatAServerLeavesRunningGoesOn(t *testing.T, source source) {
	const server = `
import os, sys, time
if os.fork():
    sys.stdin.read()
    sys.exit()
os.setsid()
print('{"jsonrpc":"2.0","method":"up"}', flush=True)
os.closerange(0, 3)
for _ in range(3000):
    if os.path.exists("go"):
        break
    time.sleep(0.01)
os.system("node -e 'child_process.execSync(\"touch marker\")' </dev/null >log 2>&1")
open("done", "w")`
	testkit.Require(t, "python3")
	testkit.Require(t, "node")
	w := source.start(t, "", "env", "python3", "-c", server)
	w.Next()
	w.Close()
	if err := os.WriteFile(filepath.Join(w.dir, "go"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(w.dir, "done")); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the child hangs")
		}
	}
	if log, _ := os.ReadFile(filepath.Join(w.dir, "log")); !unsafeserver.Marked(t, w.dir) {
		t.Errorf("the program did not run: %s", log)
	}
}
