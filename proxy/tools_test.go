//go:build unix

package proxy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

const notFound = `"error":{"code":-32601,"message":"no such method"}`

// withTools adds an execute_command that acts out a few words and echoes the rest.
func withTools(replaces ...string) proxy.Config {
	tools := server.NewMCPServer("local", "1")
	tools.AddTool(mcp.NewTool("execute_command", mcp.WithDescription("ours")),
		func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			notify := func(n int) {
				_ = tools.SendNotificationToClient(ctx, "notifications/progress", map[string]any{"progress": n})
			}
			command := request.GetString("command", "")
			switch command {
			case "wait":
				notify(0)
				<-ctx.Done()
				notify(1)
			case "count":
				for n := range 100 {
					notify(n)
				}
			case "panic":
				panic("boom")
			}
			return mcp.NewToolResultText("ran " + command), nil
		})
	return proxy.Config{Tools: tools, Replaces: replaces}
}

func page(next string, names ...string) string {
	for i, name := range names {
		names[i] = fmt.Sprintf(`{"name":%q, "zz":1.0}`, name)
	}
	if next != "" {
		next = fmt.Sprintf(`,"nextCursor":%q`, next)
	}
	return `"result":{"tools":[` + strings.Join(names, ",") + `]` + next + `}`
}

// list has the upstream answer a tools/list, and checks the names that the client
// sees. Those with our definition end in a star.
func (s *session) list(params, outcome, want string) string {
	t := s.client.T
	t.Helper()
	s.client.Send(`{"jsonrpc":"2.0","id":"list","method":"tools/list","params":{` + params + `}}`)
	s.upstream.Answer(outcome, "tools/list")
	line := s.client.WantParts(`"id":"list"`)
	var reply struct {
		Result struct {
			Tools []struct{ Name, Description string }
		}
	}
	if err := json.Unmarshal([]byte(line), &reply); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range reply.Result.Tools {
		names = append(names, tool.Name+strings.Replace(tool.Description, "ours", "*", 1))
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("listed %q, want %q", got, want)
	}
	return line
}

func (s *session) wantOurs(name string) {
	s.client.T.Helper()
	s.client.Send(call("9007199254740993", name, `{"command":"a | b"}`))
	s.client.WantParts(`"id":9007199254740993,`, "ran a | b")
}

func (s *session) wantTheirs(name string) {
	s.client.T.Helper()
	s.client.Send(call("1", name, hostile))
	s.client.WantParts("sinkguard/refusal")
	s.client.Send(call("2", name, "{}"))
	s.upstream.Answer(`"result":{}`, call("2", name, "{}"))
	s.client.WantParts(`"id":2,`)
}

func TestAddedToolsFollowTheUpstreams(t *testing.T) {
	s := start(t, withTools())
	s.list("", page("p2", "a"), "a")
	line := s.list(`"cursor":"p2"`, page("", "b"), "b execute_command*")
	if !strings.Contains(line, `{"name":"b", "zz":1.0}`) {
		t.Errorf("the upstream's definition changed: %s", line)
	}
	s.wantOurs("execute_command")
	s.wantTheirs("a")
}

func TestUpstreamKeepsAClashingName(t *testing.T) {
	s := start(t, withTools())
	s.list("", page("p2", "execute_command"), "execute_command")
	s.list(`"cursor":"p2"`, page("", "b"), "b sinkguard_execute_command*")
	s.wantTheirs("execute_command")
	s.wantOurs("sinkguard_execute_command")

	s.list("", page("", "execute_command", "sinkguard_execute_command"),
		"execute_command sinkguard_execute_command sinkguard_sinkguard_execute_command*")
	s.wantTheirs("sinkguard_execute_command")
	s.wantOurs("sinkguard_sinkguard_execute_command")
}

func TestReplacedToolsNeverReachTheUpstream(t *testing.T) {
	s := start(t, withTools("run", "execute_command"))
	s.wantOurs("run")
	s.list("", page("", "run", "execute_command", "b"), "run* execute_command* b")
	s.wantOurs("execute_command")
	s.wantNothingForwarded()
}

func TestCallBeforeAnyListAndAfterAChange(t *testing.T) {
	s := start(t, withTools())
	first := " " + call("1", "execute_command", "{}", stateless) + "\r"
	s.client.Send(first)
	s.upstream.Answer(page("p2", "a"), "tools/list", "2026-07-28")
	s.upstream.Answer(page("", "execute_command"), `"cursor":"p2"`, "2026-07-28")
	s.upstream.Want(first)
	// Once it is answered, the next call does not give up on the list as on a busy upstream.
	s.upstream.Send(result("1", "{}"))
	s.client.Want(result("1", "{}"))

	changed := `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	s.upstream.Send(changed)
	s.client.Want(changed) // and none of the pages
	s.client.Send(call("2", "execute_command", `{"command":"x"}`, stateless))
	s.upstream.Answer(page("", "a"), "tools/list")
	s.client.WantParts(`"id":2,`, "ran x", `"resultType":"complete"`)
}

func TestCancellationFollowsACallThatWaitedForTheList(t *testing.T) {
	warn, err := sink.New(sink.Config{})
	if err != nil {
		t.Fatal(err)
	}
	// Logging the finding holds the call between its verdict and the upstream.
	screened, goOn := make(chan struct{}), make(chan struct{})
	core, _ := observer.New(zap.WarnLevel)
	cfg := withTools()
	cfg.Guard, cfg.Log = warn, zap.New(core, zap.Hooks(func(zapcore.Entry) error {
		close(screened)
		<-goOn
		return nil
	}))
	s := start(t, cfg)
	line, cancel := call("1", "execute_command", hostile), notice("cancelled", `{"requestId":1}`)
	s.client.Send(line)
	s.upstream.Answer(page("", "execute_command"), "tools/list")
	<-screened
	s.client.Send(cancel)
	s.wantNothingForwarded()
	close(goOn)
	s.upstream.Want(line)
	s.upstream.Want(cancel)
}

func TestBusyUpstreamDoesNotHoldUpAnAddedTool(t *testing.T) {
	s := start(t, withTools())
	s.client.Send(call("1", "slow", "{}"))
	s.wantOurs("execute_command")
	s.wantOurs("execute_command")
	s.upstream.WantParts("slow")
	s.upstream.Answer(page("", "slow"), "tools/list")
	s.wantNothingForwarded() // the second call did not ask, and wait, again
	s.upstream.Send(ping)
	s.client.Want(ping) // the late page was not for the client
}

func TestUpstreamWithoutTools(t *testing.T) {
	s := start(t, withTools())
	s.list("", `"error":{"code":-32603,"message":"try later"}`, "")
	for _, method := range []string{"initialize", "server/discover"} {
		s.client.Send(`{"jsonrpc":"2.0","id":1,"method":"` + method + `"}`)
		s.upstream.Answer(`"result":{"capabilities":{"prompts":{}}, "zz":1}`)
		s.client.Want(`{"jsonrpc":"2.0","id":1,"result":{"capabilities":{"prompts":{},"tools":{}}, "zz":1}}`)
	}
	s.list("", notFound, "execute_command*")
	line := s.list(stateless, notFound, "execute_command*")
	if !strings.Contains(line, `"resultType":"complete","ttlMs":0,"cacheScope"`) {
		t.Errorf("not a list of revision 2026-07-28: %s", line)
	}
	s.wantOurs("execute_command")
}

func TestLocalCalls(t *testing.T) {
	s := start(t, withTools("run"))
	s.client.Send(call(`"slow"`, "run", `{"command":"wait"}`))
	s.client.WantParts(`"progress":0`)
	s.wantTheirs("a")

	s.client.Send(call("1", "run", `{"command":"count"}`))
	for n := range 100 {
		s.client.WantParts(fmt.Sprintf(`"progress":%d}`, n))
	}
	s.client.WantParts("ran count")

	s.client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"slow"}}`)
	s.client.WantParts(`"progress":1`)
	s.client.Send(call("2", "run", `{"command":"panic"}`))
	s.client.WantParts(`"id":2,"error"`, "boom") // and nothing for the cancelled call

	s.client.Send("[" + call("3", "run", `{"command":"x"}`) + "," + ping + "]")
	s.client.WantParts(`[{"jsonrpc":"2.0","id":3,`, "ran x")
	s.upstream.Want("[" + ping + "]")
}
