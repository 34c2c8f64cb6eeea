package proxy

import (
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	// A request that is forgotten still gets the upstream's response, but no error if the upstream stops.
	maxPending   = 1 << 16
	maxAbandoned = 4096
)

// pending tracks the requests that the upstream has not answered, by the keys of their ids.
type pending struct {
	mu        sync.Mutex
	requests  *simplelru.LRU[string, *request]
	abandoned *simplelru.LRU[string, struct{}] // cancelled, or refused by the watch
	closed    string                           // why no answer can come any more
}

func newPending() *pending {
	// These fail only for a size that is not positive.
	requests, _ := simplelru.NewLRU(maxPending, func(_ string, req *request) { req.watched.Release() })
	abandoned, _ := simplelru.NewLRU[string, struct{}](maxAbandoned, nil)
	return &pending{requests: requests, abandoned: abandoned}
}

// add records req, or returns the reason why it cannot be answered.
func (p *pending) add(req *request) (closed string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if key := jsonrpc.Key(req.ID); p.closed == "" {
		p.requests.Remove(key) // the client may have used its id again
		p.requests.Add(key, req)
	}
	return p.closed
}

// take removes and returns the request with the given id. If there is none, it reports
// whether a response is to be dropped.
func (p *pending) take(id []byte) (req *request, abandoned bool) {
	key := jsonrpc.Key(id)
	p.mu.Lock()
	defer p.mu.Unlock()
	req, _ = p.requests.Peek(key)
	return req, !p.requests.Remove(key) && p.abandoned.Contains(key)
}

// remove reports whether req was still waiting.
func (p *pending) remove(req *request) bool {
	key := jsonrpc.Key(req.ID)
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting, _ := p.requests.Peek(key)
	return waiting == req && p.requests.Remove(key)
}

// abandon sees to it that once the request with this id is taken, no response to it is relayed.
func (p *pending) abandon(id []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.abandoned.Add(jsonrpc.Key(id), struct{}{})
}

func (p *pending) has(match func(*request) bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.requests.Values(), match)
}

func isToolCall(req *request) bool { return req.Method == jsonrpc.MethodCall }

// isDue is false for a subscription, which is answered only when it ends.
func isDue(req *request) bool { return req.Method != jsonrpc.MethodListen }

// close removes and returns all requests, oldest first, and refuses new ones.
func (p *pending) close(reason string) []*request {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.requests.Purge()
	p.closed = reason
	return p.requests.Values()
}
