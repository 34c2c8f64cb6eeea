//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// mark needs approval, and leaves a line in the workspace each time it runs.
const mark = "date >> marks"

// An office is a workspace and a config that asks about date.
type office struct {
	t                   *testing.T
	root, state, config string
}

func newOffice(t *testing.T, shell string) office {
	t.Helper()
	t.Parallel()
	o := office{t, testkit.TempDir(t), testkit.TempDir(t), filepath.Join(testkit.TempDir(t), "config.yaml")}
	config := fmt.Sprintf("state_dir: %s\nguard: {command_args: [message], commands: {ask: [date]}}\nshell: {root: %s, ask: [date], %s}", o.state, o.root, shell)
	if err := os.WriteFile(o.config, []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	return o
}

func (o office) argv(command string, args ...string) []string {
	return slices.Concat([]string{testkit.Binary(o.t), command, "--config", o.config}, args)
}

func (o office) serve(args ...string) *testkit.Client {
	argv := o.argv("serve", args...)
	return testkit.Start(o.t, exec.Command(argv[0], argv[1:]...))
}

func (o office) approve(args ...string) (output string, err error) {
	argv := o.argv("approve", args...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = testkit.Env(o.t)
	text, err := cmd.CombinedOutput()
	return string(text), err
}

func (o office) wantMarks(want int) {
	o.t.Helper()
	text, err := os.ReadFile(filepath.Join(o.root, "marks"))
	if got := strings.Count(string(text), "\n"); got != want || err != nil && !errors.Is(err, os.ErrNotExist) {
		o.t.Fatalf("the command ran %d times, want %d (%v)", got, want, err)
	}
}

func (o office) wantAudited(parts ...string) {
	o.t.Helper()
	log, _ := os.ReadFile(filepath.Join(o.state, "audit.jsonl"))
	for _, part := range parts {
		if !strings.Contains(string(log), part) {
			o.t.Errorf("the audit log lacks %q:\n%s", part, log)
		}
	}
}

// approvalID returns the id in a refusal of either kind.
func approvalID(t *testing.T, result *mcp.CallToolResult) string {
	t.Helper()
	for _, key := range []string{"sinkguard/error", "sinkguard/refusal"} {
		details, _ := result.Meta.GetMetaField(key).(map[string]any)
		if id, _ := details["approval_id"].(string); id != "" && result.IsError && strings.Contains(testkit.Text(result), "sinkguard approve "+id) {
			return id
		}
	}
	t.Fatalf("no approval waits: %s", testkit.Text(result))
	return ""
}

func execute(c *testkit.Client, command string) *mcp.CallToolResult {
	return c.Call("execute_command", map[string]string{"command": command})
}

func TestTypeScriptClientsAnswerQuestions(t *testing.T) {
	upstream := nodeScript(t, "both-eras.mjs")
	for client, era := range map[string]string{"v1": "legacy", "v2": "modern"} {
		for _, way := range []string{"serve", "proxy", "command_args"} {
			t.Run(way+"/"+client, func(t *testing.T) {
				o := newOffice(t, "")
				command, call := o.argv("serve"), toolCall("execute_command", `{"command":"`+mark+`"}`)
				switch way {
				case "proxy":
					command = o.argv("proxy", append([]string{"--with-shell", "--"}, upstream...)...)
				case "command_args":
					command, call = o.argv("proxy", append([]string{"--"}, upstream...)...), toolCall("echo", `{"message":"date -u"}`)
				}
				scope, later := "session", []string{"approved for the session"}
				if era == "modern" {
					if scope = "always"; way == "command_args" {
						later = nil
					}
				}
				report := runNode(t, nodeJob{Client: client, Command: command, Calls: slices.Repeat([]mcp.CallToolParams{call}, 4), Answers: []json.RawMessage{
					[]byte(`{"action":"accept","content":{"scope":"once"}}`),
					[]byte(`{"action":"decline"}`),
					[]byte(`{"action":"accept","content":{"scope":"` + scope + `"}}`),
				}})
				if report.Era != era || len(report.Questions) != 3 || !strings.Contains(string(report.Questions[0]), "│ date") {
					t.Fatalf("era %s, questions %s, steps %s", report.Era, report.Questions, report.Steps)
				}
				for i, step := range report.Steps {
					if result := step.result(t); i == 1 {
						approvalID(t, result)
					} else if result.IsError {
						t.Errorf("call %d: %s", i, step.Result)
					}
				}
				if way != "command_args" {
					o.wantMarks(3)
				}
				o.wantAudited(append([]string{"once by elicitation", "declined by elicitation", scope + " by elicitation"}, later...)...)
			})
		}
	}
}

func TestApprovalInATerminal(t *testing.T) {
	o := newOffice(t, "")
	if err := os.Mkdir(filepath.Join(o.root, "sub"), 0o777); err != nil {
		t.Fatal(err)
	}
	c := o.serve()
	c.Initialize()
	refusal := execute(c, mark)
	id := approvalID(t, refusal)
	if text := testkit.Text(refusal); !strings.Contains(text, id+" --config "+o.config) {
		t.Errorf("the refusal does not name the config: %s", text)
	}
	if again := approvalID(t, execute(c, mark)); again != id {
		t.Errorf("the identical call got %s, then %s", id, again)
	}
	if list, err := o.approve(); err != nil || !strings.Contains(list, id) || !strings.Contains(list, mark) {
		t.Errorf("the list: %v\n%s", err, list)
	}
	approvalID(t, execute(c, mark))
	if output, err := o.approve(id); err != nil || !strings.Contains(output, mark) {
		t.Fatalf("approve: %v\n%s", err, output)
	}

	approvalID(t, execute(c, mark+" "))
	approvalID(t, c.Call("execute_command", map[string]string{"command": mark, "cwd": "sub"}))
	elsewhere := o.serve("--root", testkit.TempDir(t))
	elsewhere.Initialize()
	approvalID(t, execute(elsewhere, mark))
	o.wantMarks(0)

	execute(c, mark)
	o.wantMarks(1)
	approvalID(t, execute(c, mark))
	if output, err := o.approve(id); err == nil {
		t.Errorf("a used id was approved again: %s", output)
	}
	execute(c, mark)
	o.wantMarks(1)
	o.wantAudited(id, "the client cannot ask", "approved in a terminal", "once by terminal")
}

func TestApprovalInATerminalForAnotherServer(t *testing.T) {
	o := newOffice(t, "")
	argv := o.argv("proxy", "--", "cat")
	c := testkit.Start(t, exec.Command(argv[0], argv[1:]...))
	id := approvalID(t, c.Call("shell", json.RawMessage(`{"message":"date +secret","host":"lab-7"}`)))
	if output, err := o.approve(id); err != nil || !strings.Contains(output, "date +secret") || !strings.Contains(output, "lab-7") {
		t.Fatalf("approve: %v\n%s", err, output)
	}
	approvalID(t, c.Call("shell", json.RawMessage(`{"message":"date +secret","host":"lab-8"}`)))

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shell","arguments":{"host": "lab-7", "message": "date +secret"}}}`
	c.Send(call)
	if got := c.Next(); got != call {
		t.Errorf("the upstream got %s", got)
	}
	o.wantAudited("approved in a terminal", "once by terminal")
	if log, _ := os.ReadFile(filepath.Join(o.state, "audit.jsonl")); strings.Contains(string(log), "secret") || strings.Contains(string(log), "lab-7") {
		t.Errorf("the audit log holds a value:\n%s", log)
	}
}

func TestNoArgumentApproves(t *testing.T) {
	o := newOffice(t, "")
	c := o.serve()
	c.Initialize()
	id := approvalID(t, execute(c, mark))
	c.Call("execute_command", map[string]any{"command": mark, "approval_id": id, "approved": true, "scope": "session", "confirm_oversize": true})
	c.Request("tools/call", json.RawMessage(`{"name":"execute_command","arguments":{"command":"`+mark+`"},
		"requestState":"x","inputResponses":{"sinkguard_approval":{"action":"accept","content":{"scope":"once"}}}}`))
	o.wantMarks(0)
}

func TestOnlyAFreshStateForTheSameCallApproves(t *testing.T) {
	for way, args := range map[string][]string{"serve": nil, "proxy": append([]string{"--with-shell", "--"}, nodeScript(t, "both-eras.mjs")...)} {
		t.Run(way, func(t *testing.T) {
			o := newOffice(t, "")
			argv := o.argv(way, args...)
			c := testkit.Start(t, exec.Command(argv[0], argv[1:]...))
			accept := func(command, state string) (next string) {
				reply := c.Request("tools/call", json.RawMessage(fmt.Sprintf(`{"name":"execute_command","arguments":{"command":%q},"requestState":%q,
					"inputResponses":{"sinkguard_approval":{"action":"accept","content":{"scope":"once"}}},
					"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}`, command, state)))
				var result struct{ RequestState string }
				if err := json.Unmarshal(reply.Result, &result); err != nil {
					t.Fatal(reply.Line)
				}
				return result.RequestState
			}
			state := accept(mark, "")
			accept(mark, state[:len(state)-1]+"0")
			accept(mark+"; "+mark, state)
			o.wantMarks(0)
			accept(mark, state)
			o.wantMarks(1)
			accept(mark, state)
			o.wantMarks(1)
		})
	}
}

func TestOurShellCannotRunApprove(t *testing.T) {
	for _, sandbox := range []string{"auto", "off"} {
		t.Run(sandbox, func(t *testing.T) {
			o := newOffice(t, "default: allow, allow: [./tool], sandbox: "+sandbox)
			c := o.serve()
			c.Initialize()
			id := approvalID(t, execute(c, mark))
			approve := strings.Join(o.argv("approve", id), " ")
			if result := execute(c, approve); !result.IsError {
				t.Errorf("the policy let it run: %s", testkit.Text(result))
			}
			// The policy cannot know the program under another name.
			if output, err := exec.Command("cp", testkit.Binary(t), filepath.Join(o.root, "tool")).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			result := execute(c, "./tool approve --config "+o.config+" "+id)
			if text := testkit.Text(result); result.IsError || sandbox == "off" && !strings.Contains(text, "terminal of their own") {
				t.Errorf("the copy gave: %s", text)
			}
			approvalID(t, execute(c, mark))
			o.wantMarks(0)

			if output, err := o.approve(id); err != nil {
				t.Fatalf("the same command from outside: %v\n%s", err, output)
			}
			execute(c, mark)
			o.wantMarks(1)
		})
	}
}

func TestWaitingQuestionsHoldUpNothing(t *testing.T) {
	o := newOffice(t, "")
	c := o.serve()
	c.Request("initialize", json.RawMessage(`{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"t","version":"1"}}`))
	c.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	const calls = 105 // more than serve has workers
	for id := range calls {
		c.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"execute_command","arguments":{"command":%q}}}`, id, mark))
	}
	if text := testkit.Text(execute(c, "echo free")); !strings.Contains(text, "free") {
		t.Errorf("another call gave: %s", text)
	}
	c.Close()
	o.wantMarks(0)
}

func TestTheListOfQuestionsIsShort(t *testing.T) {
	o := newOffice(t, "")
	c := o.serve()
	c.Initialize()
	ids := map[string]string{}
	for _, command := range []string{"date -u", "git push", "date -R", "date -I", "date -u"} {
		ids[command] = approvalID(t, execute(c, command))
	}
	approve := func(args ...string) string {
		t.Helper()
		output, err := o.approve(args...)
		if err != nil {
			t.Fatalf("approve %q: %v\n%s", args, err, output)
		}
		return output
	}
	approve(ids["date -I"])
	approve("--always", ids["git push"])
	list := approve()
	if strings.Count(list, "Needs approval") != 1 || strings.Contains(list, "git push") ||
		!strings.HasSuffix(list, fmt.Sprintf("== %s, asked 0 min ago\n  │ date -R\n== %s, asked 0 min ago\n  │ date -u\n\n"+
			"Approved, and not yet used: %s\n", ids["date -R"], ids["date -u"], ids["date -I"])) {
		t.Errorf("the list:\n%s", list)
	}
}
