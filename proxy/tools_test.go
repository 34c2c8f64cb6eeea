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

	"github.com/sinkguard/sinkguard/proxy"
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
	t := s.client.t
	t.Helper()
	s.client.send(`{"jsonrpc":"2.0","id":"list","method":"tools/list","params":{` + params + `}}`)
	s.upstream.answer(outcome, "tools/list")
	line := s.client.wantParts(`"id":"list"`)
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
	s.client.t.Helper()
	s.client.send(call("9007199254740993", name, `{"command":"a | b"}`))
	s.client.wantParts(`"id":9007199254740993,`, "ran a | b")
}

func (s *session) wantTheirs(name string) {
	s.client.t.Helper()
	s.client.send(call("1", name, hostile))
	s.client.wantParts("sinkguard/refusal")
	s.client.send(call("2", name, "{}"))
	s.upstream.answer(`"result":{}`, call("2", name, "{}"))
	s.client.wantParts(`"id":2,`)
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
	first := call("1", "execute_command", "{}", stateless)
	s.client.send(first)
	s.upstream.answer(page("p2", "a"), "tools/list", "2026-07-28")
	s.upstream.answer(page("", "execute_command"), `"cursor":"p2"`, "2026-07-28")
	s.upstream.want(first)

	changed := `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	s.upstream.send(changed)
	s.client.want(changed) // and none of the pages
	s.client.send(call("2", "execute_command", `{"command":"x"}`, stateless))
	s.upstream.answer(page("", "a"), "tools/list")
	s.client.wantParts(`"id":2,`, "ran x", `"resultType":"complete"`)
}

func TestBusyUpstreamDoesNotHoldUpAnAddedTool(t *testing.T) {
	s := start(t, withTools())
	s.client.send(call("1", "slow", "{}"))
	s.wantOurs("execute_command")
	s.wantOurs("execute_command")
	s.upstream.wantParts("slow")
	s.upstream.answer(page("", "slow"), "tools/list")
	s.wantNothingForwarded() // the second call did not ask, and wait, again
	s.upstream.send(ping)
	s.client.want(ping) // the late page was not for the client
}

func TestUpstreamWithoutTools(t *testing.T) {
	s := start(t, withTools())
	s.list("", `"error":{"code":-32603,"message":"try later"}`, "")
	for _, method := range []string{"initialize", "server/discover"} {
		s.client.send(`{"jsonrpc":"2.0","id":1,"method":"` + method + `"}`)
		s.upstream.answer(`"result":{"capabilities":{"prompts":{}}, "zz":1}`)
		s.client.want(`{"jsonrpc":"2.0","id":1,"result":{"capabilities":{"prompts":{},"tools":{}}, "zz":1}}`)
	}
	s.list("", notFound, "execute_command*")
	if line := s.list(stateless, notFound, "execute_command*"); !strings.Contains(line, `"resultType":"complete","ttlMs":0,"cacheScope"`) {
		t.Errorf("not a list of revision 2026-07-28: %s", line)
	}
	s.wantOurs("execute_command")
}

func TestLocalCalls(t *testing.T) {
	s := start(t, withTools("run"))
	s.client.send(call(`"slow"`, "run", `{"command":"wait"}`))
	s.client.wantParts(`"progress":0`)
	s.wantTheirs("a")

	s.client.send(call("1", "run", `{"command":"count"}`))
	for n := range 100 {
		s.client.wantParts(fmt.Sprintf(`"progress":%d}`, n))
	}
	s.client.wantParts("ran count")

	s.client.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"slow"}}`)
	s.client.wantParts(`"progress":1`)
	s.client.send(call("2", "run", `{"command":"panic"}`))
	s.client.wantParts(`"id":2,"error"`, "boom") // and nothing for the cancelled call

	s.client.send("[" + call("3", "run", `{"command":"x"}`) + "," + ping + "]")
	s.client.wantParts(`[{"jsonrpc":"2.0","id":3,`, "ran x")
	s.upstream.want("[" + ping + "]")
}
