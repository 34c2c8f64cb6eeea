package merge_test

import (
	"testing"
	"testing/synctest"
)

func TestKeepsIDsAndTokensApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		const big = "12345678901234567890"
		m.client.Send(call(big, "a__t", `{"n": 1.0}`, `"_meta":{"progressToken":7}`))
		sent := a.WantID(`"params":{"name":"t","arguments":{"n": 1.0},"_meta":{"progressToken":7}}`)
		// Neither counts, since the call is not b's.
		b.Send(notification("progress", `{"progressToken":7,"progress":99}`))
		b.Send(result(sent, `{"forged":true}`))

		const serverRequest = `{"_meta":{"progressToken":"p"}}`
		b.Send(request("1", "sampling/createMessage", serverRequest))
		fromB := m.client.WantID("sampling/createMessage")
		a.Send(request("1", "roots/list", serverRequest))
		fromA := m.client.WantID("roots/list")
		m.client.Send(notification("progress", `{"progressToken":`+fromA+`}`))
		a.Want(notification("progress", `{"progressToken":"p"}`))
		m.client.Send(result(fromA, `{"roots":[]}`))
		a.Want(result("1", `{"roots":[]}`))
		b.Send(notification("cancelled", `{"requestId":1}`))
		m.client.Want(notification("cancelled", `{"requestId":`+fromB+`}`))

		a.Send(notification("progress", `{"progressToken":7,"progress":1}`))
		m.client.Want(notification("progress", `{"progressToken":7,"progress":1}`))
		a.Send(result(sent, `{"zz": `+big+`}`))
		m.client.Want(result(big, `{"zz": `+big+`}`))

		m.client.Send(call(`"c"`, "b__t", "{}"))
		id := b.WantID()
		m.client.Send(notification("cancelled", `{"requestId":"c","reason":"r"}`))
		b.Want(notification("cancelled", `{"requestId":`+id+`,"reason":"r"}`))
		m.client.Send(notification("roots/list_changed", "{}"))
		a.Want(notification("roots/list_changed", "{}"))
		b.Want(notification("roots/list_changed", "{}"))
	})
}

func TestTellsOverlappingPrefixesApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, "a", "a__b")
		a, ab := m.open("a", "a__b")
		m.client.Send(call("1", "a__b__c", "{}"))
		a.Answer(`"result":{"tools":[{"name":"b__c"}]}`, "tools/list")
		ab.Answer(`"result":{"tools":[{"name":"d"}]}`, "tools/list")
		a.WantParts(`"name":"b__c"`)
		m.client.Send(call("2", "a__b__d", "{}"))
		ab.WantParts(`"name":"d"`)
	})
}

func TestRoutesResources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		read := func(uri string) { m.client.Send(request("1", "resources/read", `{"uri":"`+uri+`"}`)) }
		lists := func() {
			for p, body := range map[peer]string{
				a: `{"resources":[],"resourceTemplates":[{"uriTemplate":"x://{path}"}]}`,
				b: `{"resources":[{"uri":"x://listed"}],"resourceTemplates":[{"uriTemplate":"x://users/{id}/name"}]}`,
			} {
				p.Answer(`"result":`+body, "/list")
				p.Answer(`"result":`+body, "/list")
			}
		}
		read("y://nowhere")
		lists()
		m.client.WantParts("-32002")

		m.client.Send(call("1", "b__t", "{}"))
		b.Answer(`"result":{"content":[{"type":"resource_link","uri":"y://linked"}]}`)
		m.client.WantParts("y://linked")
		for uri, owner := range map[string]peer{"x://listed": b, "x://a/b": a, "x://users/1/name": b, "y://linked": b} {
			read(uri)
			owner.Answer(`"result":{}`, uri)
			m.client.Want(result("1", "{}"))
		}
	})
}

func TestKeepsTasksOfOneIDApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		related := func(id string) string {
			return `{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"` + id + `"}}}`
		}
		runs := []struct {
			server   peer
			tool, id string
		}{{a, "a__t", "1"}, {b, "b__t", "b__1"}}
		for _, r := range runs {
			m.client.Send(call("1", r.tool, "{}"))
			r.server.Answer(`"result":{"task":{"taskId":"1"}}`)
			m.client.Want(result("1", `{"task":{"taskId":"`+r.id+`"}}`))
		}
		for _, r := range runs {
			own, shown := `{"taskId":"1"}`, `{"taskId":"`+r.id+`"}`
			for _, method := range []string{"tasks/get", "tasks/cancel"} {
				m.client.Send(request("2", method, shown))
				r.server.Answer(`"result":`+own, method, own)
				m.client.Want(result("2", shown))
			}
			m.client.Send(request("3", "tasks/result", shown))
			r.server.Answer(`"result":`+related("1"), own)
			m.client.Want(result("3", related(r.id)))

			r.server.Send(notification("tasks/status", own))
			m.client.Want(notification("tasks/status", shown))
			r.server.Send(request("9", "elicitation/create", related("1")))
			m.client.Send(result(m.client.WantID(related(r.id)), related(r.id)))
			r.server.Want(result("9", related("1")))
		}
	})
}

func TestTellsServersWithOneTemplateApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		lists := func(p peer, resources string) {
			for range 2 {
				p.Answer(`"result":{"resources":[`+resources+`],"resourceTemplates":[{"uriTemplate":"x://{id}"}]}`,
					"/list")
			}
		}
		goesTo := func(owner peer) {
			t.Helper()
			owner.Answer(`"result":{}`, `"uri"`)
			m.client.Want(result("1", "{}"))
		}
		m.client.Send(request("1", "resources/subscribe", `{"uri":"x://1"}`))
		lists(a, "")
		lists(b, "")
		goesTo(a)

		m.client.Send(call("1", "b__t", "{}"))
		b.Answer(`"result":{"content":[{"type":"resource_link","uri":"x://1"}]}`)
		m.client.WantParts("x://1")
		m.client.Send(request("1", "resources/read", `{"uri":"x://1"}`))
		goesTo(b)
		m.client.Send(request("1", "resources/unsubscribe", `{"uri":"x://1"}`))
		goesTo(a)

		b.Send(notification("resources/list_changed", "{}"))
		m.client.WantParts("list_changed")
		m.client.Send(request("1", "resources/read", `{"uri":"x://new"}`))
		lists(a, "")
		lists(b, `{"uri":"x://new"}`)
		goesTo(b)
	})
}
