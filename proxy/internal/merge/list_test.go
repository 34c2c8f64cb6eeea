package merge_test

import (
	"testing"
	"testing/synctest"
)

func TestListsEveryPageExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		m.client.Send(request(`"l"`, "tools/list", "{}"))
		a.Answer(`"result":{"tools":[{"zz":1.0, "name":"t","max":12345678901234567890}],"nextCursor":"n"}`)
		a.Answer(`"result":{"tools":[{"name":"u"}]}`, `"cursor":"n"`)
		for range 2 {
			b.Answer(`"result":{"tools":[{"name":"t"}],"nextCursor":"again"}`)
		}
		m.client.Want(result(`"l"`,
			`{"tools":[{"zz":1.0, "name":"a__t","max":12345678901234567890},{"name":"a__u"},{"name":"b__t"}]}`))

		m.client.Send(request("2", "prompts/list", "{}"))
		a.Answer(`"result":{"prompts":[{"name":"broken","x":tru}]}`)
		b.Answer(`"result":{"prompts":[{"name":"p"}]}`)
		m.client.Want(result("2", `{"prompts":[{"name":"b__p"}]}`))
		m.client.Send(request("3", "completion/complete", `{"ref":{"type":"ref/prompt","name":"b__p"}}`))
		b.Answer(notFound, `"name":"p"`)
		m.client.Want(result("3", `{"completion":{"values":[]}}`))
	})
}

func TestListsWithoutABusyServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		m.client.Send(request("1", "tools/list", "{}"))
		a.Answer(`"result":{"tools":[{"name":"t"}]}`)
		m.client.Want(result("1", `{"tools":[{"name":"a__t"}]}`))
		b.Answer(`"result":{"tools":[{"name":"t"}]}`)
		m.client.WantParts("tools/list_changed")
	})
}

func TestALateServerIsAnnouncedThoughItDeclaresNoTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, "late")
		m.initParams()
		m.client.WantParts(`"id":0`)
		(<-m.starts["late"]).Answer(`"result":{"protocolVersion":"2025-06-18","capabilities":{}}`)
		m.client.WantParts("tools/list_changed")
	})
}
