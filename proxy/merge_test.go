//go:build unix

package proxy_test

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

const welcome = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`

// A merged is a running Merge. The test plays its client, and each server without a Command.
type merged struct {
	client  peer
	servers map[string]peer
	audit   *observer.ObservedLogs
}

func startMerged(t *testing.T, cfg proxy.Config, servers ...proxy.Server) *merged {
	t.Helper()
	t.Parallel()
	m := &merged{servers: map[string]peer{}}
	screenAll, err := sink.New(sink.Config{ScreenAllStrArgs: true})
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range servers {
		if s.Guard == nil {
			servers[i].Guard = screenAll
		}
		if s.Command == nil {
			p, in, out := connect(t)
			m.servers[s.Name] = p
			servers[i].Command = func() *exec.Cmd { return bridge(in, out) }
		}
	}
	auditCore, audit := observer.New(zap.DebugLevel)
	m.audit = audit
	cfg.Audit, cfg.Stderr, cfg.StateDir = zap.New(auditCore), io.Discard, t.TempDir()
	m.client, cfg.Stdin, cfg.Stdout = connect(t)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- proxy.Merge(ctx, cfg, servers...) }()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return m
}

// open completes the handshake with the named server and with b. One that is late for
// initialize is announced afterwards, so it reads on to the reply to a ping.
func (m *merged) open(first string) (a, b peer) {
	m.client.Send(request("0", "initialize", `{"protocolVersion":"2025-06-18"}`))
	m.client.Send(notice("initialized", "{}"))
	a, b = m.servers[first], m.servers["b"]
	a.Answer(welcome)
	b.Answer(welcome)
	a.WantParts("notifications/initialized")
	b.WantParts("notifications/initialized")
	m.client.Send(ping)
	for id := ""; id != `"ping"`; {
		id = m.client.WantID()
	}
	return a, b
}

func TestMergeGuardsAndFiltersEachServer(t *testing.T) {
	guard, err := sink.New(sink.Config{ToolPrefix: "my_a__", Tools: map[string]sink.Rules{
		"own": {ShellArgs: []string{"x"}}, "my_a__pre*": {ShellArgs: []string{"x"}},
		"b__free": {ShellArgs: []string{"x"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	m := startMerged(t, proxy.Config{},
		proxy.Server{Name: "my a", Guard: guard, Filter: proxy.Filter{Deny: []string{"gone", "my_a__left"}}},
		proxy.Server{Name: "b"})
	a, _ := m.open("my a")
	const hostile = `{"x":"a; id"}`
	refused := []string{"my_a__own", "my_a__prefixed", "my_a__gone", "my_a__left", "my_a__ LEFT", "b__t"}
	for _, name := range refused {
		m.client.Send(call("1", name, hostile))
		m.client.WantParts(`"id":1`, `"isError":true`)
	}
	unreadable := []string{
		call("1", "my_a__free", hostile, `"name":"my_a__own"`),
		call("1", "my_a__free", hostile, `"Name":"own"`),
		call("1", "my_a__own", "{}", `"ARGUMENTS":`+hostile),
		strings.Replace(call("1", "my_a__own", hostile), `"method"`, `"method":"ping","Method"`, 1),
		call("1", "my_a__own", hostile) + "{}",
		call("1", "own", hostile),
		call("1", "my_a__own", hostile, stateless),
	}
	for _, line := range unreadable {
		m.client.Send(line)
		m.client.WantParts(`"error"`)
	}
	if got, want := m.audit.Len(), len(refused)+len(unreadable); got != want {
		t.Errorf("%d audit records, want %d", got, want)
	}
	m.client.Send(notice("x", "{}"))
	a.Want(notice("x", "{}"))

	m.client.Send("[" + call("1", "my_a__own", hostile) + "," + notice("y", "{}") + "," +
		call("2", "my_a__free", hostile) + "]")
	a.Want(notice("y", "{}"))
	a.Answer(`"result":{"ran":true}`, `"name":"free"`)
	m.client.WantParts(`[{`, `"isError":true`, result("2", `{"ran":true}`))
}

// listing returns a server that has the given tools, and answers a call with the call itself.
func listing(tools string) func() *exec.Cmd {
	const script = `while read -r line; do
		id=${line#*'"id":'}
		case $line in
		*'"initialize"'*) outcome=$1 ;;
		*tools/list*) outcome=$2 ;;
		*tools/call*) outcome='"result":'$line ;;
		*) continue ;;
		esac
		printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%,*}" "$outcome"
	done`
	return func() *exec.Cmd {
		return exec.Command("sh", "-c", script, "sh", welcome, `"result":{"tools":[`+tools+`]}`)
	}
}

// ask returns the reply to a request, and whether a list has changed meanwhile.
func (m *merged) ask(line string) (reply string, changed bool) {
	m.client.Send(line)
	for reply = m.client.Next(); strings.Contains(reply, "list_changed"); reply = m.client.Next() {
		changed = true
	}
	return reply, changed
}

func TestMergeAddsToolsOnce(t *testing.T) {
	m := startMerged(t, withTools(),
		proxy.Server{Name: "a", Command: listing(`{"name":"run"},{"name":"execute_command"}`),
			Replaces: []string{"a__run"}},
		proxy.Server{Name: "b", Command: listing(`{"name":"run"}`)})
	m.ask(request("0", "initialize", `{"protocolVersion":"2025-06-18"}`))
	m.client.Send(notice("initialized", "{}"))

	// A server that is late for a list is announced afterwards.
	entries := []string{`"a__run"`, `{"name":"a__execute_command"}`, `{"name":"b__run"}`, `"execute_command"`}
	list, changed := m.ask(request("1", "tools/list", "{}"))
	for slices.ContainsFunc(entries, func(entry string) bool { return !strings.Contains(list, entry) }) {
		if t.Logf("listed %s", list); !changed {
			m.client.WantParts("list_changed")
		}
		list, changed = m.ask(request("1", "tools/list", "{}"))
	}
	if n := strings.Count(list, `"ours"`); n != 2 {
		t.Errorf("%d definitions are ours, want 2: %s", n, list)
	}
	for _, name := range []string{"execute_command", "a__run"} {
		if reply, _ := m.ask(call("2", name, `{"command":"x | y"}`)); !strings.Contains(reply, "ran x | y") {
			t.Errorf("%s: got %s", name, reply)
		}
	}
	if reply, _ := m.ask(call("3", "a__execute_command", "{}")); !strings.Contains(reply, `"name":"execute_command"`) {
		t.Errorf("the server's own tool: got %s", reply)
	}
}

func TestMergeReplacesOnlyToolsThatAServerHas(t *testing.T) {
	run := []string{"run"}
	m := startMerged(t, withTools(), proxy.Server{Name: "a", Replaces: run}, proxy.Server{Name: "b", Replaces: run})
	a, b := m.open("a")
	m.client.Send(call("1", "a__run", `{"command":"x"}`))
	a.Answer(`"result":{"tools":[{"name":"run"}]}`, "tools/list")
	m.client.WantParts(`"id":1`, "ran x")

	m.client.Send(call("2", "b__run", `{"command":"x"}`))
	b.Answer(`"result":{"tools":[{"name":"t"}]}`, "tools/list")
	m.client.WantParts(`"id":2`, "-32602", "has no tool")
	if records := m.audit.All(); len(records) != 1 || records[0].ContextMap()["outcome"] != "undelivered" {
		t.Errorf("audit records: %v", records)
	}

	b.Send(notice("tools/list_changed", "{}"))
	m.client.WantParts("tools/list_changed")
	m.client.Send(call("3", "b__run", `{"command":"y"}`))
	b.Answer(`"result":{"tools":[{"name":"run"}]}`, "tools/list")
	m.client.WantParts(`"id":3`, "ran y")
}

func TestMergeRunsAddedToolsOfSeveralServersAtOnce(t *testing.T) {
	m := startMerged(t, withTools(), proxy.Server{Name: "a", Replaces: []string{"run"}}, proxy.Server{Name: "b"})
	a, _ := m.open("a")
	m.client.Send(call("1", "a__run", `{"command":"wait"}`))
	a.Answer(`"result":{"tools":[{"name":"run"}]}`, "tools/list")
	m.client.Send(call("2", "execute_command", `{"command":"wait"}`))
	m.client.Send(call("3", "a__run", `{"command":"x"}`))
	m.client.Send(call("4", "execute_command", `{"command":"x"}`))
	for answered := 0; answered < 2; {
		if line := m.client.Next(); strings.Contains(line, "ran x") {
			answered++
		} else if strings.Contains(line, `"id"`) {
			t.Fatalf("got %s", line)
		}
	}
}

func TestMergeAuditsCallsThatReachNoServer(t *testing.T) {
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: "starting"})
	m.client.Send(call("1", "starting__t", `{"x":"y"}`))
	m.client.Send(notice("cancelled", `{"requestId":1}`))
	m.client.Send(call("2", "unknown", `{"x":"y"}`))
	m.client.WantParts(`"id":2`, "-32602")
	var got []string
	for _, entry := range m.audit.All() {
		r := entry.ContextMap()
		arguments, _ := r["arguments"].([]argshape.Shape)
		got = append(got, fmt.Sprintf("%s/%s %s %d", r["server"], r["tool"], r["outcome"], len(arguments)))
	}
	if got, want := strings.Join(got, "; "), "starting/t undelivered 1; /unknown undelivered 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMergeNamesTheServerOfAnUnreadableRequest(t *testing.T) {
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: "a"})
	m.client.Send(request("1", "prompts/get", `{"name":"a__p","arguments":{},"Arguments":`+hostile+`}`))
	m.client.WantParts(`"id":1`, "-32600")
	records := m.audit.All()
	if len(records) != 1 || records[0].ContextMap()["server"] != "a" ||
		records[0].ContextMap()["tool"] != "prompts/get" {
		t.Errorf("audit records: %v", records)
	}
}

func TestMergeRefusesSettingsThatWouldCoverNothing(t *testing.T) {
	for _, cfg := range []proxy.Config{{Filter: proxy.Filter{Deny: []string{"push"}}}, {Watch: sink.Deny}} {
		if err := proxy.Merge(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "each Server") {
			t.Errorf("got %v", err)
		}
	}
}
