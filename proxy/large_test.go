//go:build unix && !race

// These tests move tens of megabytes, which the race detector makes very slow.

package proxy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/proxy"
)

func TestLargeMessagesPassByteForByte(t *testing.T) {
	s := start(t, proxy.Config{})
	both := []string{
		call("8", "t", `{"big":"`+strings.Repeat("x", 10<<20)+`"}`),
		result("8", `{"big":"`+strings.Repeat("y", 10<<20)+`"}`),
	}
	for _, line := range both {
		s.client.send(line)
		s.upstream.send(line)
	}
	for _, line := range both {
		s.upstream.want(line)
		s.client.want(line)
	}
}

func TestOversizedMessagesAreAnswered(t *testing.T) {
	s := start(t, proxy.Config{})
	huge := strings.Repeat("x", 64<<20)
	s.client.send(`{"method":"tools/call","params":{"name":"t","arguments":{"s":"` + huge + `"}},"jsonrpc":"2.0","id":1}`)
	s.client.wantParts(`"id":1,"error"`, "64 MiB")
	s.wantNothingForwarded()
	s.upstream.send(`{"result":{"s":"` + huge + `"},"jsonrpc":"2.0","id":"ping"}`)
	s.client.wantParts(`"id":"ping","error"`, "64 MiB")
	s.wantNothingForwarded()
}

func TestMergeOutlastsAServerThatStopsReading(t *testing.T) {
	m, _, b := startTwo(t)
	large := `{"x":"` + strings.Repeat("a", 17<<20) + `"}`
	for i := range 6 {
		m.client.send(call(fmt.Sprint(i), "a__t", large))
	}
	m.client.wantParts("not reading")
	m.client.send(call(`"b"`, "b__t", "{}"))
	b.wantParts("tools/call")
}
