package proxy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
)

// An origin is what a reply of our own must know about the client's message.
type origin struct {
	id      []byte // as the client wrote it; nil for a notification
	batched bool
	notTool string // the method of a screened request that is not a tools/call
}

func (o origin) method() string { return cmp.Or(o.notTool, methodCall) }

// A request waits for the upstream's response.
type request struct {
	origin
	method    string
	order     uint64
	stateless bool               // set for tools/list, and for a watched call
	resume    func(state string) // for a call that a person approved
	watched   *watch.Call        // nil without Config.Watch
	text      []byte             // of a watched call, which may have to be sent again
	approved  []string           // its arguments that a person has taken for command lines

	// For tools/list, when the proxy adds tools:
	cursor string
	probe  chan<- []byte // receives the result of a request of our own, or nil
}

// maxPending bounds the requests that are remembered. One that is forgotten still
// gets the upstream's response, but no error if the upstream stops.
const maxPending = 1 << 16

const maxAbandoned = 4096

// pending tracks the requests that the upstream has not answered.
type pending struct {
	mu       sync.Mutex
	requests map[string]request
	count    uint64
	closed   string // why no answer can come any more
}

// add records req, or returns the reason why it cannot be answered.
func (p *pending) add(req request) (closed string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed != "" {
		return p.closed
	}
	if p.requests == nil {
		p.requests = map[string]request{}
	}
	if len(p.requests) >= maxPending {
		// The watch has a bound of its own.
		maps.DeleteFunc(p.requests, func(_ string, old request) bool {
			return old.order <= p.count-maxPending/2 && old.watched == nil
		})
	}
	p.count++
	req.order = p.count
	key := jsonrpc.Key(req.id)
	p.requests[key].watched.Release() // the client has used its id again
	p.requests[key] = req
	return ""
}

// take removes and returns the request with the given id.
func (p *pending) take(id []byte) (request, bool) {
	key := jsonrpc.Key(id)
	p.mu.Lock()
	defer p.mu.Unlock()
	req, ok := p.requests[key]
	delete(p.requests, key)
	req.watched.Release()
	return req, ok
}

// takeSame removes req, and reports whether it was still waiting.
func (p *pending) takeSame(req request) bool {
	key := jsonrpc.Key(req.id)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests[key].watched != req.watched {
		return false
	}
	delete(p.requests, key)
	req.watched.Release()
	return true
}

// any reports whether a request waits whose method matches.
func (p *pending) any(match func(method string) bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, req := range p.requests {
		if match(req.method) {
			return true
		}
	}
	return false
}

func (p *pending) has(method string) bool {
	return p.any(func(m string) bool { return m == method })
}

// close removes and returns all requests, oldest first, and refuses new ones.
func (p *pending) close(reason string) []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	left := slices.SortedFunc(maps.Values(p.requests), func(a, b request) int { return cmp.Compare(a.order, b.order) })
	p.requests, p.closed = nil, reason
	return left
}

// track records req before it is sent, and reports whether to send it. If the
// upstream is gone, req is answered here.
func (r *relay) track(req request) bool {
	reason := r.pending.add(req)
	if reason != "" {
		r.fail(req, reason)
	}
	return reason == ""
}

// abandon notes that the client has cancelled a request. It gets no response, even if the upstream sends one.
func (r *relay) abandon(id []byte) {
	r.abandoned.Add(jsonrpc.Key(id), struct{}{})
	r.pending.take(id)
}

// fail answers req in place of the upstream.
func (r *relay) fail(req request, reason string) {
	if req.probe != nil {
		req.probe <- nil
		return
	}
	if waiting := r.commandQuestion(req); waiting != nil {
		// With no session to ask in, this leaves the question for the terminal.
		if reply := waiting.Ask(context.Background(), mcp.CallToolRequest{}).Reply; reply != nil {
			r.answer(req.origin, req.response(req.stateless, reply))
			return
		}
	} else if refusal := r.refusal(req); refusal != nil {
		r.answer(req.origin, refusal)
		return
	}
	if r.prefix != "" {
		reason = fmt.Sprintf("server %q: %s", r.gate.Server, reason)
	}
	r.answer(req.origin, jsonrpc.Error(req.id, mcp.INTERNAL_ERROR, reason))
}

// answer sends the client a response of our own.
func (r *relay) answer(to origin, response []byte) { r.toClient.Send(to.frame(response)) }

// frame returns a message in the form in which the client's came. Each member of
// a batch that is handled apart gets an array to itself, so none waits for another.
func (o origin) frame(message []byte) []byte {
	if o.batched {
		return jsonrpc.Array(message)
	}
	return message
}
