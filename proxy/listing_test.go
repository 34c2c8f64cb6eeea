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
		s.client.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":` + page.params + `}`)
		s.upstream.answer(`"result":` + page.result)
		s.client.want(`{"jsonrpc":"2.0","id":1,"result":` + page.result + `}`)
	}
	s.client.send(ping)
	s.upstream.answer(`"result":{}`)
	s.client.wantParts(`"id":"ping"`)

	if got := string(bytes.Join(<-lists, nil)); got != `{"name":"a"}{"name": "b"}` {
		t.Errorf("OnTools got %s", got)
	}
}
