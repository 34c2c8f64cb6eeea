package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/sink"
)

// fromClient handles one line from the client.
func (r *relay) fromClient(line []byte, tooLong error) {
	messages := jsonrpc.Inspect(line, tooLong)
	var admitted [][]byte
	for _, m := range messages {
		req := &request{Message: m, before: "[", after: "]\n"}
		if start := bytes.IndexByte(line, '{'); m.Fault == nil && !m.Batched {
			req.before, req.after = string(line[:start]), string(line[start+len(m.Text):])
		}
		if r.admit(req) {
			admitted = append(admitted, m.Text)
		}
	}
	if len(admitted) == len(messages) {
		r.toUpstream.Forward(line)
	} else if len(admitted) > 0 {
		r.toUpstream.Send(jsonrpc.Array(admitted...))
	}
}

// admit reports whether to forward a message now. If not, it has taken care of the reply.
func (r *relay) admit(req *request) bool {
	switch {
	case r.session.Questions.Take(req.Message):
	case req.Fault != nil:
		r.reject(req.Message)
	case isToolCall(req) && r.isOffered(req.Call.Tool) && r.routeToAdded(req):
	case req.Screened:
		refusal, waiting := r.screen(req)
		if waiting != nil {
			refusal = r.holdAndAsk(req, waiting)
		}
		r.answer(req, refusal)
		return refusal == nil && waiting == nil && r.track(req)
	case req.IsRequest():
		if req.Method == string(mcp.MethodInitialize) {
			r.observeClient(req.Params)
		}
		return r.track(req)
	case req.Method == jsonrpc.MethodCancelled:
		id := jsonrpc.Get(req.Params, "requestId")
		if r.session.Cancel(id) {
			return false
		}
		r.abandon(id)
		return true
	default:
		return true
	}
	return false
}

// screen puts a call for the upstream to the guard. It returns the response that refuses it, or else
// the question that it waits for, or neither. A call without an id is never asked about.
func (r *relay) screen(req *request) (refusal []byte, waiting *gate.PendingCall) {
	var result *mcp.CallToolResult
	if d, refused := r.refusesOutright(req); refused {
		result = r.gate.Refuse(req.Call.Tool, req.Call.Arguments, d)
	} else if result, waiting = r.gate.Screen(req.Call.Tool, req.Call.Arguments); result == nil && waiting == nil {
		waiting = r.repeatedCommand(req.Call)
	}
	if waiting != nil && req.ID == nil {
		result = waiting.Refuse()
	}
	if result != nil {
		return req.response(result), nil
	}
	return nil, waiting
}

// refusesOutright reports whether a call is refused whatever its arguments, and why.
func (r *relay) refusesOutright(req *request) (d sink.Decision, refused bool) {
	d.Verdict = sink.DenyCommand
	switch tool := req.Call.Tool; {
	case isToolCall(req) && !r.isOffered(tool):
		d.Detail = fmt.Sprintf("%.200q is left out by proxy.tools", r.prefix+tool)
		d.FixHints = []string{"Use one of the tools that are listed, or ask the user to change proxy.tools."}
	case slices.Contains(r.Replaces, tool):
		d.Detail = fmt.Sprintf("%q is listed in shell_replaces, and the proxy has no shell to answer in its place",
			tool)
		d.FixHints = []string{"Ask the user to start the proxy with --with-shell, " +
			"or to remove this tool from proxy.shell_replaces."}
	case r.watch.Full():
		d.Verdict = sink.DenyUninspectable
		d.Detail = "the server has left more calls unanswered than --watch can keep track of"
		d.FixHints = []string{"Send the call again when others have finished, or ask the user to restart the server."}
	}
	return d, d.Detail != ""
}

// reject answers a message with a Fault, and records it if it may have been a call.
func (r *relay) reject(m *jsonrpc.Message) {
	r.Log.Warn("a message from the client was not forwarded", zap.Error(m.Fault))
	if m.Screened {
		audit.Screened(r.gate.Audit, audit.Call{Server: r.Name, Tool: m.Call.Tool},
			sink.Decision{Verdict: sink.DenyUninspectable})
	}
	toClient, toUpstream := m.Rejection()
	r.toUpstream.Send(toUpstream)
	r.toClient.Send(frame(m, toClient))
}

// observeClient tells the session who the client is and whether it can ask, from the parameters
// of its initialize for the upstream. What cannot be read counts as not declared.
func (r *relay) observeClient(params []byte) {
	var info mcp.Implementation
	_ = json.Unmarshal(jsonrpc.Get(params, "clientInfo"), &info)
	r.session.SetClientInfo(info)
	// The session sends no other kind of request, so it claims no other capability.
	var capabilities mcp.ClientCapabilities
	if json.Unmarshal(jsonrpc.Get(params, "capabilities", "elicitation"), &capabilities.Elicitation) != nil {
		capabilities.Elicitation = nil
	}
	r.session.SetClientCapabilities(capabilities)
}
