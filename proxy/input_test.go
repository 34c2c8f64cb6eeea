//go:build unix

package proxy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/proxy"
)

func TestInputOfOtherRequests(t *testing.T) {
	s := start(t, proxy.Config{Filter: proxy.Filter{Allow: []string{"one_tool"}}})
	for _, tt := range []struct{ method, params, refusal string }{
		{"resources/read", `{"uri":"x://y?a=1&b=2"}`, ""},
		{"prompts/get", `{"name":"p"}`, ""},
		{"subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`, ""},
		{"completion/complete", `{"argument":{"name":"a","value":""},"ref":{"uri":"x://{a}{?b,c}{&d}"}}`, ""},
		{"completion/complete", `{"argument":{"name":"a","value":"xy"},"context":{"arguments":{"a":"x"}}}`, ""},
		{"resources/subscribe", `{"uri":"x://;"}`, "deny_shell_metachar"},
		{"Resources/Read", `{"uri":["x://;"]}`, "deny_shell_metachar"},
		{"subscriptions/listen", `{"notifications":{"resourceSubscriptions":["x://y","x://%3b"]}}`,
			`"argument":"uri[1]"`},
		{"completion/complete", `{"argument":{"name":"a","value":"x"},"context":{"arguments":{"a":";"}}}`,
			"deny_shell_metachar"},
		{"prompts/get", `{"name":"p","arguments":{"a":"x","a":"y"}}`, "deny_uninspectable"},
		{"resources/read", `{"uri":"x://y","URI":"x://;"}`, "must appear once"},
		{"resources/read", `["x://;"]`, "a list"},
		{"completion/complete", `{"argument":{"name":"a","value":";","value":"x"}}`, "must appear once"},
	} {
		line := request("1", tt.method, tt.params)
		if s.client.Send(line); tt.refusal == "" {
			s.upstream.Want(line)
		} else {
			s.client.WantParts(`"id":1,"error"`, tt.refusal)
			s.wantNothingForwarded()
		}
	}
	if n := s.audit.Len(); n != 12 {
		t.Errorf("%d records, want one for each request with input", n)
	}
}

func TestACancelledCallGetsNoLateAnswer(t *testing.T) {
	s := start(t, proxy.Config{})
	const late, wanted = `{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","id":2,"result":{}}`
	s.passes(call("1", "slow", "{}"))
	s.passes(call("2", "slow", "{}"))
	s.passes(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	s.upstream.Send(late)
	s.upstream.Send("[" + late + "," + wanted + "]")
	s.client.Want("[" + wanted + "]")

	s.passes(call("1", "again", "{}"))
	s.upstream.Send(late)
	s.client.Want(late)
}

func TestLongMergedNamesAreShortened(t *testing.T) {
	server := strings.Repeat("s", 32)
	tools := []string{strings.Repeat("t", 46), strings.Repeat("t", 70), strings.Repeat("t", 71)}
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: server}, proxy.Server{Name: "b"})
	long, b := m.open(server)
	list := func() {
		long.Answer(`"result":{"tools":[{"name":"` + strings.Join(tools, `"},{"name":"`) + `"}]}`)
		b.Answer(`"result":{"tools":[]}`)
	}
	// A client may have stored this name from an earlier run.
	const stored = "sssssssss_1d6267__tttttttttttttttttttttttttttttttttttttttttttttt"
	m.client.Send(call("1", stored, "{}"))
	list()
	long.Answer(`"result":{}`, `"name":"`+tools[0]+`"`)
	m.client.WantParts(`"id":1,"result"`)

	m.client.Send(request("2", "tools/list", "{}"))
	list()
	var reply struct {
		Result struct{ Tools []struct{ Name string } }
	}
	if err := json.Unmarshal([]byte(m.client.Next()), &reply); err != nil || len(reply.Result.Tools) != len(tools) {
		t.Fatalf("the list: %+v, %v", reply, err)
	}
	for i, listed := range reply.Result.Tools {
		if len(listed.Name) > 64 {
			t.Errorf("%s is too long", listed.Name)
		}
		m.client.Send(call("3", listed.Name, "{}"))
		long.Answer(`"result":{}`, `"name":"`+tools[i]+`"`)
		m.client.WantParts(`"id":3,"result"`)
	}
}
