//go:build unix

package proxy_test

import (
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

func TestFilterMatches(t *testing.T) {
	s := start(t, proxy.Config{Filter: proxy.Filter{
		Allow: []string{"read_*", "a/*", "[odd]"}, Deny: []string{"*_secret"},
	}})
	for _, name := range []string{"write_file", "READ_file", "read_secret", "read_SECRET\t", ""} {
		s.client.Send(call("1", name, "{}"))
		s.client.WantParts("proxy.tools")
	}
	for _, name := range []string{"read_file", "a/b/c", "[odd]"} {
		s.client.Send(call("1", name, "{}"))
		s.upstream.Want(call("1", name, "{}"))
	}
}

func TestFilterWarnsOfAddedToolsThatAllowOmits(t *testing.T) {
	for name, tt := range map[string]struct {
		filter proxy.Filter
		warns  bool
	}{
		"omitted": {proxy.Filter{Allow: []string{"read_*"}}, true},
		"allowed": {proxy.Filter{Allow: []string{"read_*", "execute_*"}}, false},
		"denied":  {proxy.Filter{Allow: []string{"read_*"}, Deny: []string{"execute_command"}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			core, log := observer.New(zap.WarnLevel)
			cfg := withTools()
			cfg.Filter, cfg.Log = tt.filter, zap.New(core)
			start(t, cfg).wantNothingForwarded()
			if warned := log.FilterMessageSnippet("execute_command").Len() == 1; warned != tt.warns {
				t.Errorf("log: %v", log.All())
			}
		})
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
		{`{"tools":[{"name":"drop_a"},{"name": "b","n":1.0}], "nextCursor":"2"}`,
			`{"tools":[{"name": "b","n":1.0}], "nextCursor":"2"}`},
		{`{"tools":[{"name":"dr\u006fp_c"}],"_meta":{"n":12345678901234567890}}`,
			`{"tools":[],"_meta":{"n":12345678901234567890}}`},
		{`{"tools":[ {"name":"d"} , {"name":"e"} ]}`, `{"tools":[ {"name":"d"} , {"name":"e"} ]}`},
	} {
		s.client.Send(list)
		s.upstream.Answer(`"result":` + tt.from)
		s.client.Want(`{"jsonrpc":"2.0","id":1,"result":` + tt.want + `}`)
	}
	s.upstream.Send(`{"jsonrpc":"2.0","id":"cancelled","result":{"tools":[{"name":"drop_a"}]}}`)
	s.client.Want(`{"jsonrpc":"2.0","id":"cancelled","result":{"tools":[]}}`)

	for _, name := range []string{"drop_a", "DROP_A"} {
		s.client.Send(call("2", name, "{}"))
		s.client.WantParts(`"isError":true`, "proxy.tools")
	}
	s.client.Send("[" + call("3", "drop_a", "{}") + "," + call("4", "b", "{}") + "]")
	s.client.WantParts(`"id":3`, `"isError":true`)
	s.upstream.Want("[" + call("4", "b", "{}") + "]")
	if n := s.audit.Len(); n != 4 {
		t.Errorf("%d audit records, want 4", n)
	}
}

func TestFilterCoversAddedToolsUnderEveryName(t *testing.T) {
	cfg := withTools()
	cfg.Filter.Deny = []string{"execute_command"}
	s := start(t, cfg)
	s.client.Send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	s.upstream.Answer(`"result":{"tools":[{"name":"a"},{"name":"execute_command"}]}`)
	s.client.Want(`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a"}]}}`)
	for _, name := range []string{
		"execute_command", "sinkguard_execute_command", "sinkguard_sinkguard_execute_command",
	} {
		s.client.Send(call("2", name, `{"command":"x"}`))
		s.client.WantParts(`"isError":true`, "proxy.tools")
	}
	s.wantNothingForwarded()
}
