package proxy

import (
	"fmt"
	"testing"
)

func TestPendingForgetsOnlyTheOldest(t *testing.T) {
	var p pending
	id := func(n int) []byte { return fmt.Append(nil, n) }
	const last = maxPending + 1
	for n := range last + 1 {
		p.add(request{origin: origin{id: id(n)}})
	}
	for n, want := range map[int]bool{0: false, maxPending / 2: true, last: true} {
		if _, got := p.take(id(n)); got != want {
			t.Errorf("request %d is remembered: %t", n, got)
		}
	}
}
