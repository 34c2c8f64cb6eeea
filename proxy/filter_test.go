//go:build unix

package proxy_test

import (
	"testing"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

func TestFilterOffers(t *testing.T) {
	filter := proxy.Filter{Allow: []string{"read_*", "a/*", "[odd]"}, Deny: []string{"*_secret"}}
	for name, want := range map[string]bool{
		"read_file": true, "a/b/c": true, "[odd]": true,
		"write_file": false, "READ_file": false, "read_secret": false, "read_SECRET\t": false, "": false,
	} {
		if got := filter.Offers(name); got != want {
			t.Errorf("Offers(%q) = %v", name, got)
		}
	}
}

func TestFilterHoldsOnEveryPageAndInWarnMode(t *testing.T) {
	guard, err := sink.New(sink.Config{Mode: sink.Warn})
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, proxy.Config{Guard: guard, Filter: proxy.Filter{Deny: []string{"drop_*"}}})
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for _, tt := range []struct{ from, want string }{
		{`{"tools":[{"name":"drop_a"},{"name": "b","n":1.0}], "nextCursor":"2"}`, `{"tools":[{"name": "b","n":1.0}], "nextCursor":"2"}`},
		{`{"tools":[{"name":"dr\u006fp_c"}],"_meta":{"n":12345678901234567890}}`, `{"tools":[],"_meta":{"n":12345678901234567890}}`},
		{`{"tools":[ {"name":"d"} , {"name":"e"} ]}`, `{"tools":[ {"name":"d"} , {"name":"e"} ]}`},
	} {
		s.client.send(list)
		s.upstream.answer(`"result":` + tt.from)
		s.client.want(`{"jsonrpc":"2.0","id":1,"result":` + tt.want + `}`)
	}
	s.upstream.send(`{"jsonrpc":"2.0","id":"cancelled","result":{"tools":[{"name":"drop_a"}]}}`)
	s.client.want(`{"jsonrpc":"2.0","id":"cancelled","result":{"tools":[]}}`)

	for _, name := range []string{"drop_a", "DROP_A"} {
		s.client.send(call("2", name, "{}"))
		s.client.wantParts(`"isError":true`, "proxy.tools")
	}
	s.client.send("[" + call("3", "drop_a", "{}") + "," + call("4", "b", "{}") + "]")
	s.client.wantParts(`"id":3`, `"isError":true`)
	s.upstream.want("[" + call("4", "b", "{}") + "]")
	if n := s.audit.Len(); n != 4 {
		t.Errorf("%d audit records, want 4", n)
	}
}

func TestFilterCoversAddedToolsUnderEveryName(t *testing.T) {
	cfg := withTools()
	cfg.Filter.Deny = []string{"execute_command"}
	s := start(t, cfg)
	s.client.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	s.upstream.answer(`"result":{"tools":[{"name":"a"},{"name":"execute_command"}]}`)
	s.client.want(`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a"}]}}`)
	for _, name := range []string{"execute_command", "sinkguard_execute_command", "sinkguard_sinkguard_execute_command"} {
		s.client.send(call("2", name, `{"command":"x"}`))
		s.client.wantParts(`"isError":true`, "proxy.tools")
	}
	s.wantNothingForwarded()
}
