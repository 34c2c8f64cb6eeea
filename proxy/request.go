package proxy

import (
	"context"
	"encoding/json"
	"fmt"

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
