package proxy

import (
	"fmt"
	"testing"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
)

func TestPendingForgetsOnlyTheOldestThatAreNotWatched(t *testing.T) {
	p := newPending()
	id := func(n int) []byte { return fmt.Append(nil, n) }
	const watched, last = 1, maxPending + 1
	for n := range last + 1 {
		req := &request{Message: &jsonrpc.Message{ID: id(n)}}
		if n == watched {
			req.watched = watch.New(&gate.Gate{}, true).Add("t", []byte("{}"), nil)
		}
		p.add(req)
	}
	for n, want := range map[int]bool{0: false, watched: true, maxPending / 2: true, last: true} {
		if req, _ := p.take(id(n)); (req != nil) != want {
			t.Errorf("request %d is remembered: %t", n, !want)
		}
	}
}
