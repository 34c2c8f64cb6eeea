package proxy

import (
	"fmt"
	"testing"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

func TestPendingForgetsOnlyTheOldest(t *testing.T) {
	p := newPending()
	id := func(n int) []byte { return fmt.Append(nil, n) }
	const last = maxPending + 1
	for n := range last + 1 {
		p.add(&request{Message: &jsonrpc.Message{ID: id(n)}})
	}
	for n, want := range map[int]bool{0: false, maxPending / 2: true, last: true} {
		if req, _ := p.take(id(n)); (req != nil) != want {
			t.Errorf("request %d is remembered: %t", n, !want)
		}
	}
}
