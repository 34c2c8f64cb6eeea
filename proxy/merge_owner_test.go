//go:build unix

package proxy_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/proxy"
)

func TestMergeKeepsTasksOfOneIDApart(t *testing.T) {
	m, a, b := startTwo(t)
	related := func(id string) string {
		return `{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"` + id + `"}}}`
	}
	runs := []struct {
		server   peer
		tool, id string
	}{{a, "a__t", "1"}, {b, "b__t", "b__1"}}
	for _, r := range runs {
		m.client.send(call("1", r.tool, "{}"))
		r.server.answer(`"result":{"task":{"taskId":"1"}}`)
		m.client.want(result("1", `{"task":{"taskId":"`+r.id+`"}}`))
	}
	for _, r := range runs {
		own, shown := `{"taskId":"1"}`, `{"taskId":"`+r.id+`"}`
		for _, method := range []string{"tasks/get", "tasks/cancel"} {
			m.client.send(request("2", method, shown))
			r.server.answer(`"result":`+own, method, own)
			m.client.want(result("2", shown))
		}
		m.client.send(request("3", "tasks/result", shown))
		r.server.answer(`"result":`+related("1"), own)
		m.client.want(result("3", related(r.id)))

		r.server.send(notice("tasks/status", own))
		m.client.want(notice("tasks/status", shown))
		r.server.send(request("9", "elicitation/create", related("1")))
		m.client.send(result(idOf(t, m.client.wantParts(related(r.id))), related(r.id)))
		r.server.want(result("9", related("1")))
	}
}

func TestMergeTellsServersWithOneTemplateApart(t *testing.T) {
	m, a, b := startTwo(t)
	lists := func(p peer, resources string) {
		for range 2 {
			p.answer(`"result":{"resources":[`+resources+`],"resourceTemplates":[{"uriTemplate":"x://{id}"}]}`, "/list")
		}
	}
	goesTo := func(owner peer) {
		t.Helper()
		owner.answer(`"result":{}`, `"uri"`)
		m.client.want(result("1", "{}"))
	}
	m.client.send(request("1", "resources/subscribe", `{"uri":"x://1"}`))
	lists(a, "")
	lists(b, "")
	goesTo(a)

	m.client.send(call("1", "b__t", "{}"))
	b.answer(`"result":{"content":[{"type":"resource_link","uri":"x://1"}]}`)
	m.client.wantParts("x://1")
	m.client.send(request("1", "resources/read", `{"uri":"x://1"}`))
	goesTo(b)
	m.client.send(request("1", "resources/unsubscribe", `{"uri":"x://1"}`))
	goesTo(a)

	b.send(notice("resources/list_changed", "{}"))
	m.client.wantParts("list_changed")
	m.client.send(request("1", "resources/read", `{"uri":"x://new"}`))
	lists(a, "")
	lists(b, `{"uri":"x://new"}`)
	goesTo(b)
}

func TestMergeAuditsCallsThatReachNoServer(t *testing.T) {
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: "starting"})
	m.client.send(call("1", "starting__t", `{"x":"y"}`))
	m.client.send(notice("cancelled", `{"requestId":1}`))
	m.client.send(call("2", "unknown", `{"x":"y"}`))
	m.client.wantParts(`"id":2`, "-32602")
	var got []string
	for _, entry := range m.audit.All() {
		r := entry.ContextMap()
		arguments, _ := r["arguments"].([]any)
		got = append(got, fmt.Sprintf("%s/%s %s %d", r["server"], r["tool"], r["outcome"], len(arguments)))
	}
	if got, want := strings.Join(got, "; "), "starting/t undelivered 1; /unknown undelivered 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMergeAnswersForAServerThatIsDown(t *testing.T) {
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: "down"})
	m.hello()
	(<-m.starts["down"]).answer(notFound)
	m.client.wantParts(`"id":0`) // which waits for the failure, so the back-off has begun
	m.client.send(call("1", "down__t", "{}"))
	m.client.wantParts(`"id":1`, `server \"down\"`)
}

func TestMergeRefusesAFilterThatWouldCoverNothing(t *testing.T) {
	err := proxy.Merge(context.Background(), proxy.Config{Filter: proxy.Filter{Deny: []string{"push"}}})
	if err == nil || !strings.Contains(err.Error(), "each Server") {
		t.Errorf("got %v", err)
	}
}
