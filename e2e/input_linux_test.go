package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

// Each request has a place for a value, and one for the prefix of a merged server's prompt.
var inputs = []struct{ method, params, argument, attack string }{
	{"resources/read", `{"uri":"help://topics/%s/page?a=1&b=2"}`, "uri", "a;touch$IFS$9marker;true"},
	{"resources/read", `{"uri":"help://topics/%s/page"}`, "uri", "a%3Btouch%20marker%3btrue"},
	{"prompts/get", `{"arguments":{"value":"%s"},"name":"PREFIXp"}`, "value", "a; touch marker"},
	{"completion/complete", `{"argument":{"name":"value","value":"%s"},"ref":{"type":"ref/prompt","name":"PREFIXp"}}`,
		"value", "$(touch marker)"},
}

func TestResourcesPromptsAndCompletionsAreGuarded(t *testing.T) {
	server := splicing(t, "node")
	for _, mode := range []string{"direct", "guard", "watch", "merged guard", "merged watch", "hooks", "merged hooks"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p, flags, verdict, prefix := newPerson(t, ""), []string{"--watch"}, "deny_injection", ""
			if strings.HasSuffix(mode, "guard") {
				p.edit("guard: {mode: deny}")
				flags, verdict = nil, "deny_shell_metachar"
			} else if strings.HasSuffix(mode, "hooks") {
				p.edit(hooks.config())
			}
			cmd := p.command("proxy", append(append(flags, "--name", "s", "--"), server...)...)
			if strings.HasPrefix(mode, "merged") {
				list, _ := json.Marshal(map[string]any{"s": map[string]any{"command": server[0], "args": server[1:]}})
				file := filepath.Join(p.dir, "servers.json")
				if err := os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers":%s}`, list), 0o644); err != nil {
					t.Fatal(err)
				}
				cmd, prefix = p.command("proxy", append(flags, "--servers", file)...), "s__"
			} else if mode == "direct" {
				cmd = exec.Command(server[0], server[1:]...)
				cmd.Dir = p.dir
			}
			c := testkit.Start(t, cmd)
			c.Initialize()
			for _, in := range inputs {
				send := func(value string) testkit.Reply {
					return c.Request(in.method, json.RawMessage(fmt.Sprintf(strings.Replace(in.params, "PREFIX", prefix, 1), value)))
				}
				if reply := send("org"); !strings.Contains(reply.Line, "compile org") {
					t.Errorf("an ordinary %s: %s", in.method, reply.Line)
				}
				reply := send(in.attack)
				if unsafeserver.Marked(t, p.dir) != (mode == "direct") {
					t.Fatalf("%s with %s: %s", in.method, in.attack, reply.Line)
				}
				if os.Remove(filepath.Join(p.dir, "marker")) == nil {
					continue
				}
				want := fmt.Sprintf(`"metadata":{"argument":%q,"token":`, in.argument)
				if reply.Error == nil || !strings.Contains(reply.Line, `"data":{"block_reason":"tool_arg_sink"`) ||
					!strings.Contains(reply.Line, want) || !strings.Contains(reply.Line, verdict) {
					t.Errorf("%s is refused with %s", in.method, reply.Line)
				}
				await(t, "the record of "+in.method, func() bool {
					f := p.activity()
					return len(f) > 0 && f[len(f)-1].Server == "s" && f[len(f)-1].Tool == in.method && f[len(f)-1].Verdict == verdict
				})
			}
		})
	}
}

const (
	initializeLine = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
		`"capabilities":{"elicitation":{}},"clientInfo":{"name":"c","version":"1"}}}`
	// slowServer takes longer over a call than the proxy waits with no reply due.
	slowServer = `while read -r line; do id=${line#*\"id\":}; id=${id%%[,\}]*}
		case $line in *tools/call*) sleep 2.5;; *notifications/*) continue;; esac
		echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-06-18","content":[{"type":"text","text":"done"}]}}'; done`
)

func callLine(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func TestPipedCallsAreAnswered(t *testing.T) {
	for _, mode := range []string{"serve", "proxy", "merged"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := newPerson(t, "shell: {ask: [date]}\nguard: {command_args: [command], commands: {default: allow, ask: [date]}}")
			cmd, tool := p.command("serve"), "execute_command"
			switch mode {
			case "proxy":
				cmd = p.command("proxy", "--", "sh", "-c", slowServer)
			case "merged":
				script, _ := json.Marshal(slowServer)
				file := filepath.Join(testkit.TempDir(t), "servers.json")
				if err := os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers":{"s":{"command":"sh","args":["-c",%s]}}}`, script), 0o644); err != nil {
					t.Fatal(err)
				}
				cmd, tool = p.command("proxy", "--servers", file), "s__run"
			}
			c := testkit.Start(t, cmd)
			c.Send(strings.Join([]string{
				initializeLine, callLine(1, tool, `{"command":"sleep 1; echo done"}`), callLine(2, tool, `{"command":"date"}`),
			}, "\n"))
			if status := c.Close(); status != 0 {
				t.Errorf("exit status %d", status)
			}
			if reply := c.Await("1"); !strings.Contains(string(reply.Result), `done`) {
				t.Errorf("the call: %s", reply.Line)
			}
			if reply := c.Await("2"); !strings.Contains(reply.Line, "approval_id") {
				t.Errorf("the call that nobody is left to approve: %s", reply.Line)
			}
		})
	}
}

func TestNoWaitForAClientThatIsGone(t *testing.T) {
	for name, args := range map[string][]string{"serve": nil, "proxy": {"--", "sh", "-c", "touch begun; sleep 100"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPerson(t, "")
			cmd := p.command(name, args...)
			cmd.Stdin = strings.NewReader(callLine(1, "execute_command", `{"command":"touch begun; sleep 100"}`) + "\n")
			out, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
			await(t, "the call", func() bool { _, err := os.Stat(filepath.Join(p.dir, "begun")); return err == nil })
			_ = out.Close()
			await(t, "the exit", func() bool { return !running(t, json.Number(fmt.Sprint(cmd.Process.Pid))) })
		})
	}
}

func TestServeDoesNotAnswerACancelledCall(t *testing.T) {
	t.Parallel()
	p := newPerson(t, "")
	cmd := p.command("serve")
	cmd.Stdin = strings.NewReader(strings.Join([]string{
		callLine(1, "execute_command", `{"command":"sleep 100"}`),
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`,
		callLine(2, "execute_command", `{"command":"echo next"}`), "",
	}, "\n"))
	output, err := cmd.Output()
	if err != nil || strings.Contains(string(output), `"id":1`) || !strings.Contains(string(output), `next\n`) {
		t.Errorf("%v: %s", err, output)
	}
}
