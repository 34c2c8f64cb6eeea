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
		s.client.Send(line)
		s.upstream.Send(line)
	}
	for _, line := range both {
		s.upstream.Want(line)
		s.client.Want(line)
	}
}

func TestOversizedMessagesAreAnswered(t *testing.T) {
	s := start(t, proxy.Config{})
	huge := strings.Repeat("x", 64<<20)
	s.client.Send(`{"method":"tools/call","params":{"name":"t","arguments":{"s":"` + huge +
		`"}},"jsonrpc":"2.0","id":1}`)
	s.client.WantParts(`"id":1,"error"`, "64 MiB")
	s.wantNothingForwarded()
	s.upstream.Send(`{"result":{"s":"` + huge + `"},"jsonrpc":"2.0","id":"ping"}`)
	s.client.WantParts(`"id":"ping","error"`, "64 MiB")
	s.wantNothingForwarded()
}

func TestMergeOutlastsAServerThatStopsReading(t *testing.T) {
	m := startMerged(t, proxy.Config{}, proxy.Server{Name: "a"}, proxy.Server{Name: "b"})
	_, b := m.open("a")
	large := `{"x":"` + strings.Repeat("a", 17<<20) + `"}`
	for i := range 6 {
		m.client.Send(call(fmt.Sprint(i), "a__t", large))
	}
	m.client.WantParts("not reading")
	m.client.Send(call(`"b"`, "b__t", "{}"))
	b.WantParts("tools/call")
}
