//go:build unix

package proxy_test

import (
	"bytes"
	"testing"

	"github.com/sinkguard/sinkguard/proxy"
)

func TestOnToolsDoesNotHoldUpTheRelay(t *testing.T) {
	lists := make(chan [][]byte) // unbuffered, so OnTools blocks until the test's last step
	s := start(t, proxy.Config{OnTools: func(definitions [][]byte) { lists <- definitions }})
	for _, page := range []struct{ params, result string }{
		{`{}`, `{"tools":[{"name":"a"}],"nextCursor":"2"}`},
		{`{"cursor":"2"}`, `{"tools":[ {"name": "b"} ]}`},
	} {
		s.client.Send(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":` + page.params + `}`)
		s.upstream.Answer(`"result":` + page.result)
		s.client.Want(`{"jsonrpc":"2.0","id":1,"result":` + page.result + `}`)
	}
	s.client.Send(ping)
	s.upstream.Answer(`"result":{}`)
	s.client.WantParts(`"id":"ping"`)

	if got := string(bytes.Join(<-lists, nil)); got != `{"name":"a"}{"name": "b"}` {
		t.Errorf("OnTools got %s", got)
	}
}
