//go:build unix

package proxy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

const hostile = `{"repo":"a; id"}`

func TestEverythingElsePassesByteForByte(t *testing.T) {
	s := start(t, proxy.Config{})
	both := []string{
		`{ "zz":[1], "id":123456789012345678901234567890, "jsonrpc":"2.0","method":"zz/new",` +
			`"params":{"n":1.10,"s":"a;\u003c"} }`,
		`{"jsonrpc":"2.0","id":"x","result":{"structuredContent":{"n":9007199254740993},"_meta":{},"zz":[1],"zz":2}}`,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"sort","description":"Sorts rows; A -> Z"}]}}`,
		`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`,
		`{"jsonrpc":"2.0","method":"notifications/zz","params":{"half":"\ud83d","separator":"` + "\u2028" + `"}}`,
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":5}}`,
		`{"jsonrpc":"2.0","id":2,"method":"sampling/createMessage","params":{}}`,
		`{"jsonrpc":"2.0","id":3,"method":"elicitation/create","params":{}}`,
		`{"jsonrpc":"2.0","id":3,"error":{"code":-1,"message":"no","data":[]}}`,
		`{"jsonrpc":"2.0","id":4,"method":"zz/get","params":{"name":"p","arguments":` + hostile + `}}`,
		`[ ` + call("5", "t", "null") + ` , ` + ping + ` ]`,
		call("6", "t", `{"repo":"a/b"}`) + "\r",
		"\uFEFF" + call("7", "t", `{}`),
		call("8", "t", `{"big":"`+strings.Repeat("x", 256<<10)+`"}`),
		`{"jsonrpc":"2.0","id":8,"result":{"big":"` + strings.Repeat("y", 256<<10) + `"}}`,
	}
	for _, line := range both {
		s.client.Send(line)
		s.upstream.Send(line)
	}
	for _, line := range both {
		s.upstream.Want(line)
		s.client.Want(line)
	}
}

func TestEverySpellingOfACallIsScreened(t *testing.T) {
	s := start(t, proxy.Config{})
	params := `{"name":"t","arguments":` + hostile + `}`
	for _, tt := range []struct{ line, id string }{
		{call("18446744073709551617", "t", hostile), "18446744073709551617"},
		{call(`"\u003c1"`, "t", `{"repo":"a\u003b id"}`), `"\u003c1"`},
		{call("null", "t", hostile), "null"},
		{"\uFEFF " + call("1", "t", hostile) + "\r", "1"},
		{`{"id":1,"m\u0065thod":"tools\/c\u0061ll","params":` + params + `}`, "1"},
		{`{"id":1,"method":" Tools/Call\u0000x","params":` + params + `}`, "1"},
		{`{"id":1,"result":{},"method":"tools/call","params":` + params + `}`, "1"},
		{call("1", "t", `{"repo":"a; id","repo":"a"}`), "1"},
		{call("1", "t", `"a; id"`), "1"},
	} {
		s.client.Send(tt.line)
		reply := s.client.WantParts(`"id":`+tt.id+`,`, `"isError":true`, "sinkguard/refusal")
		if strings.Contains(reply, "resultType") {
			t.Errorf("a field of a later revision in %s", reply)
		}
	}
	s.client.Send(call("2", "t", hostile, stateless))
	s.client.WantParts(`"isError":true`, `"resultType":"complete"`)
	s.wantNothingForwarded()
}

func TestUnreadableLinesFailEvenInWarnMode(t *testing.T) {
	warn, err := sink.New(sink.Config{})
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, proxy.Config{Guard: warn})
	s.client.Send(call("1", "t", hostile))
	s.upstream.Want(call("1", "t", hostile))

	const head, params = `{"id":1,"method":"tools/call",`, `{"name":"t"}`
	for _, tt := range []struct{ line, id, cause string }{
		{head + `"method":"ping","params":` + params + `}`, "1", "method"},
		{`{"id":1,"method":"ping","METHOD":"tools/call"}`, "1", "method"},
		{`{"id":1,"method\u0000":"tools/call"}`, "1", "method"},
		{`{"id":1,"method":["tools/call"]}`, "1", "not a string"},
		{head + `"params":` + params + `,"paramſ":{}}`, "1", "params"},
		{head + `"ID":2,"params":` + params + `}`, "1", "once"},
		{head + `"params":{"name":"t","n\u0061me":"u"}}`, "1", "name"},
		{head + `"params":{"name":"t","Arguments":{}}}`, "1", "arguments"},
		{head + `"Params":` + params + `}`, "1", "-32600"},
		{head + `"params":{"name":["t"]}}`, "1", "-32602"},
		{head + `"params":["t",{}]}`, "1", "-32602"},
		{`{"id":1,"method":"ping","x":` + "\r" + call("2", "t", hostile) + "\r}", "1", "carriage return"},
		{ping + call("2", "t", hostile), `"ping"`, "-32700"},
		{call("1", "t", `{"n":NaN}`), "1", "-32700"},
		{`{"id":1,"method":"tools/` + "\xff" + `call"}`, "1", "UTF-8"},
		{`{"id":01,`, "null", "-32700"},
		{`hello`, "null", "-32700"},
		{`42`, "null", "-32600"},
		{`[]`, "null", "-32600"},
		{`[[` + call("2", "t", hostile) + `]]`, "null", "-32600"},
		{`[` + strings.Repeat("{},", 10_000) + `{}]`, "null", "10000"},
	} {
		s.client.Send(tt.line)
		s.client.WantParts(`"id":`+tt.id+`,"error"`, tt.cause)
	}
	s.wantNothingForwarded()
}

func TestUnreadableResponseIsReportedToTheUpstream(t *testing.T) {
	s := start(t, proxy.Config{})
	s.client.Send(`{"jsonrpc":"2.0","id":4,"result":{"n":NaN}}`)
	s.upstream.WantParts(`"id":4,"error"`)
	s.client.WantParts(`"id":null,"error"`)
}

func TestRefusedCallWithoutIDIsOnlyAudited(t *testing.T) {
	s := start(t, proxy.Config{})
	s.client.Send(strings.Replace(call("1", "t", hostile), `"id":1,`, "", 1))
	s.wantNothingForwarded()
	s.upstream.Send(ping)
	s.client.Want(ping)
	if records := s.audit.All(); len(records) != 1 || records[0].ContextMap()["outcome"] != "refused" {
		t.Errorf("audit records: %v", records)
	}
}

func TestBatchLosesOnlyItsRefusedMembers(t *testing.T) {
	s := start(t, proxy.Config{})
	clean := call("1", "t", `{ "n": 1.50 }`)
	s.client.Send("[" + clean + "," + call("2", "t", hostile) + "," + ping + "]")
	s.upstream.Want("[" + clean + "," + ping + "]")
	s.client.WantParts(`[{"jsonrpc":"2.0","id":2,"result"`, `"isError":true`)
	replies := `[{"jsonrpc":"2.0","id":1,"result":{}}, {"jsonrpc":"2.0","id":"ping","result":{}}]`
	s.upstream.Send(replies)
	s.client.Want(replies)
}

// The proxy waits for only a second, which a busy machine may miss now and then.
func TestAReplyInFlightArrivesAfterInputEnds(t *testing.T) {
	t.Parallel()
	for range 10 {
		s := launch(t, proxy.Config{})
		s.passes(call("1", "t", "{}"))
		_ = s.client.Out.Close()
		time.Sleep(300 * time.Millisecond) // for a proxy that does not wait to end the upstream
		s.upstream.Send(result("1", "{}"))
		if s.client.Next() == result("1", "{}") {
			return
		}
	}
	t.Error("the reply never arrived")
}

func TestUnansweredRequestsFailWhenInputEnds(t *testing.T) {
	s := start(t, proxy.Config{})
	s.client.Send(call("1", "t", "{}"))
	s.client.Send(call("2", "t", "{}"))
	s.client.Send(notice("cancelled", `{"requestId":1}`))
	_ = s.client.Out.Close()
	s.client.WantParts(`"id":2,"error"`, "shut down")
	if <-s.done; s.err != nil {
		t.Error(s.err)
	}
}

func TestShutdownWhenNeitherSideReads(t *testing.T) {
	s := start(t, proxy.Config{})
	big := `{"jsonrpc":"2.0","method":"zz","params":["` + strings.Repeat("x", 4<<20) + `"]}`
	s.upstream.Send(big)
	s.client.Send(big)
	s.client.Send(call("1", "t", hostile))
	_ = s.client.Out.Close()
	if <-s.done; s.err != nil {
		t.Error(s.err)
	}
}
