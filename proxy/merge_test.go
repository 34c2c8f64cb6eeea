//go:build unix

package proxy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

const allCapabilities = `{"tools":{},"prompts":{},"resources":{"subscribe":true},"logging":{}}`

// A merged is a running Merge whose peers the test plays.
type merged struct {
	client     peer
	starts     map[string]chan peer // receives each run of a server
	audit, log *observer.ObservedLogs
}

func startMerged(t *testing.T, cfg proxy.Config, servers ...proxy.Server) *merged {
	t.Helper()
	t.Parallel()
	m := &merged{starts: map[string]chan peer{}}
	screenAll, err := sink.New(sink.Config{ScreenAllStrArgs: true})
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range servers {
		type run struct {
			peer
			files []*os.File
		}
		runs, starts := make(chan run, 2), make(chan peer, 2)
		for range cap(runs) {
			p, in, out := connect(t)
			_, _ = in.Fd(), out.Fd() // cat needs them blocking
			runs <- run{p, []*os.File{in, out}}
		}
		close(runs)
		m.starts[s.Name] = starts
		if s.Guard == nil {
			servers[i].Guard = screenAll
		}
		servers[i].Command = func() *exec.Cmd {
			r, ok := <-runs
			if !ok {
				return exec.Command("false")
			}
			cmd := exec.Command("sh", "-c", "cat <&3 & exec cat >&4")
			cmd.ExtraFiles = r.files
			starts <- r.peer
			return cmd
		}
	}
	auditCore, audit := observer.New(zap.DebugLevel)
	logCore, log := observer.New(zap.DebugLevel)
	m.audit, m.log = audit, log
	cfg.Audit, cfg.Log, cfg.Stderr, cfg.StateDir = zap.New(auditCore), zap.New(logCore), io.Discard, t.TempDir()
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

func request(id, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

func notice(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/%s","params":%s}`, method, params)
}

func result(id, body string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, body)
}

func idOf(t *testing.T, line string) string {
	t.Helper()
	var m struct{ ID json.RawMessage }
	if err := json.Unmarshal([]byte(line), &m); err != nil {
		t.Fatal(err)
	}
	return string(m.ID)
}

func (m *merged) hello() {
	m.client.send(request("0", "initialize", `{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{},"x":1.0},"clientInfo":{"name":"c"}}`))
	m.client.send(notice("initialized", "{}"))
}

// welcome answers the initialize of a server's next run.
func (m *merged) welcome(name string) peer {
	p := <-m.starts[name]
	p.answer(`"result":{"protocolVersion":"2025-03-26","instructions":"Be kind to `+name+`.","capabilities":`+allCapabilities+`}`, `"x":1.0`, "2025-06-18")
	return p
}

// open completes the handshake with two servers.
func (m *merged) open(first, second string) (a, b peer) {
	m.hello()
	a, b = m.welcome(first), m.welcome(second)
	m.client.wantParts(`"protocolVersion":"2025-06-18"`, `"resources":{"listChanged":true,"subscribe":true}`, "Be kind to "+first, "Be kind to "+second)
	a.wantParts("notifications/initialized")
	b.wantParts("notifications/initialized")
	return a, b
}

func startTwo(t *testing.T) (m *merged, a, b peer) {
	m = startMerged(t, proxy.Config{}, proxy.Server{Name: "a"}, proxy.Server{Name: "b"})
	a, b = m.open("a", "b")
	return m, a, b
}

func TestMergeListsEveryPageExactly(t *testing.T) {
	m, a, b := startTwo(t)
	m.client.send(request(`"l"`, "tools/list", "{}"))
	a.answer(`"result":{"tools":[{"zz":1.0, "name":"t","max":12345678901234567890}],"nextCursor":"n"}`)
	a.answer(`"result":{"tools":[{"name":"u"}]}`, `"cursor":"n"`)
	for range 2 {
		b.answer(`"result":{"tools":[{"name":"t"}],"nextCursor":"again"}`)
	}
	m.client.want(result(`"l"`, `{"tools":[{"zz":1.0, "name":"a__t","max":12345678901234567890},{"name":"a__u"},{"name":"b__t"}]}`))

	m.client.send(request("2", "prompts/list", "{}"))
	a.answer(`"result":{"prompts":[{"name":"broken","x":tru}]}`)
	b.answer(`"result":{"prompts":[{"name":"p"}]}`)
	m.client.want(result("2", `{"prompts":[{"name":"b__p"}]}`))
	m.client.send(request("3", "completion/complete", `{"ref":{"type":"ref/prompt","name":"b__p"}}`))
	b.answer(notFound, `"name":"p"`)
	m.client.want(result("3", `{"completion":{"values":[]}}`))
}

func TestMergeKeepsIDsAndTokensApart(t *testing.T) {
	m, a, b := startTwo(t)
	const big = "12345678901234567890"
	m.client.send(call(big, "a__t", `{"n": 1.0}`, `"_meta":{"progressToken":7}`))
	sent := a.next()
	if want := call(idOf(t, sent), "t", `{"n": 1.0}`, `"_meta":{"progressToken":7}`); sent != want {
		t.Errorf("got  %s\nwant %s", sent, want)
	}
	// Neither counts, since the call is not b's.
	b.send(notice("progress", `{"progressToken":7,"progress":99}`))
	b.send(result(idOf(t, sent), `{"forged":true}`))

	const question = `{"_meta":{"progressToken":"p"}}`
	b.send(request("1", "sampling/createMessage", question))
	fromB := idOf(t, m.client.wantParts("sampling/createMessage"))
	a.send(request("1", "roots/list", question))
	fromA := idOf(t, m.client.wantParts("roots/list"))
	m.client.send(notice("progress", `{"progressToken":`+fromA+`}`))
	a.want(notice("progress", `{"progressToken":"p"}`))
	m.client.send(result(fromA, `{"roots":[]}`))
	a.want(result("1", `{"roots":[]}`))
	b.send(notice("cancelled", `{"requestId":1}`))
	m.client.want(notice("cancelled", `{"requestId":`+fromB+`}`))

	a.send(notice("progress", `{"progressToken":7,"progress":1}`))
	m.client.want(notice("progress", `{"progressToken":7,"progress":1}`))
	a.send(result(idOf(t, sent), `{"zz": `+big+`}`))
	m.client.want(result(big, `{"zz": `+big+`}`))

	m.client.send(call(`"c"`, "b__t", "{}"))
	id := idOf(t, b.next())
	m.client.send(notice("cancelled", `{"requestId":"c","reason":"r"}`))
	b.want(notice("cancelled", `{"requestId":`+id+`,"reason":"r"}`))
	m.client.send(notice("roots/list_changed", "{}"))
	a.want(notice("roots/list_changed", "{}"))
	b.want(notice("roots/list_changed", "{}"))
}

func TestMergeGuardsAndFiltersEachServer(t *testing.T) {
	guard, err := sink.New(sink.Config{ToolPrefix: "my_a__", Tools: map[string]sink.Rules{
		"own": {ShellArgs: []string{"x"}}, "my_a__pre*": {ShellArgs: []string{"x"}}, "b__free": {ShellArgs: []string{"x"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	m := startMerged(t, proxy.Config{},
		proxy.Server{Name: "my a", Guard: guard, Filter: proxy.Filter{Deny: []string{"gone", "my_a__left"}}}, proxy.Server{Name: "b"})
	a, _ := m.open("my a", "b")
	const hostile = `{"x":"a; id"}`
	refused := []string{"my_a__own", "my_a__prefixed", "my_a__gone", "my_a__left", "my_a__ LEFT", "b__t"}
	for _, name := range refused {
		m.client.send(call("1", name, hostile))
		m.client.wantParts(`"id":1`, `"isError":true`)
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
		m.client.send(line)
		m.client.wantParts(`"error"`)
	}
	if got, want := m.audit.Len(), len(refused)+len(unreadable); got != want {
		t.Errorf("%d audit records, want %d", got, want)
	}
	m.client.send(notice("x", "{}"))
	a.want(notice("x", "{}"))

	m.client.send("[" + call("1", "my_a__own", hostile) + "," + notice("y", "{}") + "," + call("2", "my_a__free", hostile) + "]")
	a.want(notice("y", "{}"))
	a.answer(`"result":{"ran":true}`, `"name":"free"`)
	m.client.wantParts(`[{`, `"isError":true`, result("2", `{"ran":true}`))
}

func TestMergeTellsOverlappingPrefixesApart(t *testing.T) {
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: "a"}, proxy.Server{Name: "a__b"})
	a, ab := m.open("a", "a__b")
	m.client.send(call("1", "a__b__c", "{}"))
	a.answer(`"result":{"tools":[{"name":"b__c"}]}`, "tools/list")
	ab.answer(`"result":{"tools":[{"name":"d"}]}`, "tools/list")
	a.wantParts(`"name":"b__c"`)
	m.client.send(call("2", "a__b__d", "{}"))
	ab.wantParts(`"name":"d"`)
}

func TestMergeRoutesResources(t *testing.T) {
	m, a, b := startTwo(t)
	read := func(uri string) { m.client.send(request("1", "resources/read", `{"uri":"`+uri+`"}`)) }
	lists := func() {
		for p, body := range map[peer]string{
			a: `{"resources":[],"resourceTemplates":[{"uriTemplate":"x://{path}"}]}`,
			b: `{"resources":[{"uri":"x://listed"}],"resourceTemplates":[{"uriTemplate":"x://users/{id}/name"}]}`,
		} {
			p.answer(`"result":`+body, "/list")
			p.answer(`"result":`+body, "/list")
		}
	}
	read("y://nowhere")
	lists()
	m.client.wantParts("-32002")

	m.client.send(call("1", "b__t", "{}"))
	b.answer(`"result":{"content":[{"type":"resource_link","uri":"y://linked"}]}`)
	m.client.wantParts("y://linked")
	for uri, owner := range map[string]peer{"x://listed": b, "x://a/b": a, "x://users/1/name": b, "y://linked": b} {
		read(uri)
		owner.answer(`"result":{}`, uri)
		m.client.want(result("1", "{}"))
	}
}

func TestMergeRestartsAndReplaysNoCall(t *testing.T) {
	m, a, b := startTwo(t)
	m.client.send(request("1", "logging/setLevel", `{"level":"error"}`))
	m.client.want(result("1", "{}"))
	a.wantParts("logging/setLevel")
	b.wantParts("logging/setLevel")
	m.client.send(call("2", "a__t", "{}"))
	a.wantParts("tools/call")
	a.send(request("1", "roots/list", "{}"))
	question := idOf(t, m.client.next())

	_ = a.out.Close()
	_ = a.in.Close()
	m.client.send(notice("wake", "{}")) // cat learns of the closed pipe by writing to it
	b.wantParts("wake")
	a = m.welcome("a")
	m.client.wantParts(`"id":2`, `"error"`, `server \"a\"`)
	m.client.wantParts("cancelled", `"requestId":`+question)
	for range 2 {
		for _, list := range []string{"tools", "prompts", "resources"} {
			m.client.wantParts(list + "/list_changed")
		}
	}
	a.wantParts("notifications/initialized")
	a.wantParts("logging/setLevel", `"error"`)
	m.client.send(call("3", "a__next", "{}"))
	a.wantParts(`"name":"next"`)
}

func TestMergeGoesOnWithoutSlowAndNewerServers(t *testing.T) {
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: "quick"}, proxy.Server{Name: "slow"}, proxy.Server{Name: "newer"})
	m.client.send(request("9", "server/discover", "{"+stateless+"}"))
	m.client.wantParts("-32601", "initialize")
	m.hello()
	quick := m.welcome("quick")
	(<-m.starts["newer"]).answer(notFound)
	m.client.wantParts(`"id":0`, `"prompts"`)
	quick.wantParts("notifications/initialized")
	if m.log.FilterMessageSnippet(`"newer" is not available`).FilterMessageSnippet("2025-11-25").Len() != 1 {
		t.Errorf("log: %v", m.log.All())
	}

	m.client.send(call("1", "slow__dropped", "{}"))
	m.client.send(call("2", "slow__kept", "{}"))
	m.client.send(notice("cancelled", `{"requestId":1}`))
	m.client.send(call("3", "quick__t", "{}"))
	quick.answer(`"result":{}`)
	m.client.want(result("3", "{}"))
	slow := m.welcome("slow")
	m.client.wantParts("tools/list_changed")
	slow.wantParts("notifications/initialized")
	slow.wantParts(`"name":"kept"`)
}

func TestMergeListsWithoutABusyServer(t *testing.T) {
	m, a, b := startTwo(t)
	m.client.send(request("1", "tools/list", "{}"))
	a.answer(`"result":{"tools":[{"name":"t"}]}`)
	m.client.want(result("1", `{"tools":[{"name":"a__t"}]}`))
	b.answer(`"result":{"tools":[{"name":"t"}]}`)
	m.client.wantParts("tools/list_changed")
}

func TestMergeAddsToolsOnce(t *testing.T) {
	m := startMerged(t, withTools(), proxy.Server{Name: "a", Replaces: []string{"a__run"}}, proxy.Server{Name: "b"})
	a, b := m.open("a", "b")
	m.client.send(request("1", "tools/list", "{}"))
	a.answer(`"result":{"tools":[{"name":"run"},{"name":"execute_command"}]}`)
	b.answer(`"result":{"tools":[{"name":"run"}]}`)
	list := m.client.wantParts(`"a__run"`, `{"name":"a__execute_command"}`, `{"name":"b__run"}`, `"execute_command"`)
	if n := strings.Count(list, `"ours"`); n != 2 {
		t.Errorf("%d definitions are ours, want 2: %s", n, list)
	}
	for _, name := range []string{"execute_command", "a__run"} {
		m.client.send(call("2", name, `{"command":"x | y"}`))
		m.client.wantParts(`"id":2`, "ran x | y")
	}
	m.client.send(call("3", "a__execute_command", "{}"))
	a.wantParts(`"name":"execute_command"`)
}

func TestMergeReplacesOnlyToolsThatAServerHas(t *testing.T) {
	run := []string{"run"}
	m := startMerged(t, withTools(), proxy.Server{Name: "a", Replaces: run}, proxy.Server{Name: "b", Replaces: run})
	a, b := m.open("a", "b")
	m.client.send(call("1", "a__run", `{"command":"x"}`))
	a.answer(`"result":{"tools":[{"name":"run"}]}`, "tools/list")
	m.client.wantParts(`"id":1`, "ran x")

	m.client.send(call("2", "b__run", `{"command":"x"}`))
	b.answer(`"result":{"tools":[{"name":"t"}]}`, "tools/list")
	m.client.wantParts(`"id":2`, "-32602", "has no tool")
	if records := m.audit.All(); len(records) != 1 || records[0].ContextMap()["outcome"] != "undelivered" {
		t.Errorf("audit records: %v", records)
	}

	b.send(notice("tools/list_changed", "{}"))
	m.client.wantParts("tools/list_changed")
	m.client.send(call("3", "b__run", `{"command":"y"}`))
	b.answer(`"result":{"tools":[{"name":"run"}]}`, "tools/list")
	m.client.wantParts(`"id":3`, "ran y")
}
