package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
)

// A request is a message from the client that is to be screened or answered. Until
// it is cloned, it is valid only while its line is handled.
type request struct {
	*jsonrpc.Message
	before, after string // the rest of its line; a member of a batch gets an array to itself

	resume   func(state string) // set for a call that a person approved
	approved []string           // its arguments that a person has taken for command lines
	watched  *watch.Call
}

func isToolCall(req *request) bool { return req.Method == jsonrpc.MethodCall }

// isDue is false for a subscription, which is answered only when it ends.
func isDue(req *request) bool { return req.Method != jsonrpc.MethodListen }

func (req *request) clone() *request {
	clone := *req
	clone.Message = req.Clone()
	return &clone
}

// response answers a call in the upstream's place. Only a tool call can be refused with
// a result; any other request gets an error.
func (req *request) response(result *mcp.CallToolResult) []byte {
	if !isToolCall(req) {
		refusal := gate.AsError(result)
		data, _ := json.Marshal(refusal.Data) // plain maps and strings
		response := jsonrpc.Errorf(req.ID, mcp.INVALID_REQUEST, "%s", refusal.Message)
		return jsonrpc.SetPath(response, data, "error", "data")
	}
	if req.IsStateless() && !result.NeedsInput() {
		result.ResultType = mcp.ResultTypeComplete
	}
	text, err := json.Marshal(result)
	if err != nil {
		return jsonrpc.Errorf(req.ID, mcp.INTERNAL_ERROR, "sinkguard refused the call: %v", err)
	}
	return jsonrpc.Result(req.ID, text)
}

// answer sends the client a response of our own, unless that is nil or req has no id.
func (r *relay) answer(req *request, response []byte) {
	if req.ID != nil && response != nil {
		r.toClient.Send(frame(req.Message, response))
	}
}

// frame returns a response in the form in which m came. Each member of a batch that
// is handled apart gets an array to itself, so none waits for another.
func frame(m *jsonrpc.Message, response []byte) []byte {
	if m.Batched {
		return jsonrpc.Array(response)
	}
	return response
}

// track records req before it is sent, and reports whether to send it. If the
// upstream is gone, req is answered here.
func (r *relay) track(req *request) bool {
	switch {
	case req.Screened && r.watch != nil:
		req = req.clone() // it may have to be sent again
		r.addToWatch(req)
	case req.Method == methodList:
		req = req.clone()
	default:
		req = &request{Message: req.Stub(), resume: req.resume}
	}
	if req.ID == nil {
		return true
	}
	reason := r.pending.add(req)
	if reason != "" {
		r.fail(req, reason)
	}
	return reason == ""
}

// fail answers req, which has left pending, in place of the upstream.
func (r *relay) fail(req *request, reason string) {
	if r.prefix != "" {
		reason = fmt.Sprintf("server %q: %s", r.Name, reason)
	}
	response := jsonrpc.Errorf(req.ID, mcp.INTERNAL_ERROR, "%s", reason)
	if waiting := r.commandQuestion(req); waiting == nil {
		response = r.unlessStopped(req, response)
	} else if refusal := waiting.Ask(context.Background(), mcp.CallToolRequest{}).Reply; refusal != nil {
		response = req.response(refusal) // with no session to ask in, the question is left for the terminal
	}
	r.answer(req, response)
}

// abandon notes that the client has cancelled a request. It gets no response, even if the upstream sends one.
func (r *relay) abandon(id []byte) {
	r.pending.abandon(id)
	r.pending.take(id)
}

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
	if p.closed != "" {
		return p.closed
	}
	p.requests.Remove(jsonrpc.Key(req.ID)) // the client may have used its id again
	for p.requests.Len() == maxPending {
		// A watched call is not forgotten, since it may yet be refused. The watch admits far fewer than this.
		key, oldest, _ := p.requests.GetOldest()
		if oldest.watched == nil || !isDue(oldest) {
			break
		}
		p.requests.Get(key) // makes it the newest
	}
	p.requests.Add(jsonrpc.Key(req.ID), req)
	return ""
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

// close removes and returns all requests, oldest first, and refuses new ones.
func (p *pending) close(reason string) []*request {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.requests.Purge()
	p.closed = reason
	return p.requests.Values()
}
