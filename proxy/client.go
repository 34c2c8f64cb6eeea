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
func (r *relay) fromClient(line []byte) {
	text := jsonrpc.Trim(line)
	if len(text) == 0 {
		r.toUpstream.Forward(line)
		return
	}
	if err := jsonrpc.Validate(text); err != nil {
		r.rejectAll(text, err)
		return
	}
	batch, ok := jsonrpc.Batch(text)
	if !ok {
		if r.accept(line, text, false) {
			r.toUpstream.Forward(line)
		}
		return
	}

	var admitted [][]byte
	for _, member := range batch {
		if r.accept(nil, member, true) {
			admitted = append(admitted, member)
		}
	}
	if len(admitted) == len(batch) {
		r.toUpstream.Forward(line)
	} else if len(admitted) > 0 {
		r.toUpstream.Send(jsonrpc.Array(admitted...))
	}
}

// accept reports whether to forward one valid JSON value. If not, it has taken
// care of the reply. line is what text came in, unless that was a batch.
func (r *relay) accept(line, text []byte, batched bool) bool {
	m, ok := jsonrpc.Parse(text)
	if !ok {
		r.reject(&m, batched, jsonrpc.ErrNotMessage)
		return false
	}
	call, isCall, err := m.Call()
	hasInput := false
	if !isCall && err == nil {
		call, hasInput, err = m.Input()
	}
	if err != nil {
		r.reject(&m, batched, err)
		return false
	}

	from := origin{id: bytes.Clone(m.ID), batched: batched}
	if hasInput {
		from.notTool = m.Method
	}
	switch {
	case r.session.takeReply(&m, true):
		return false
	case isCall && r.catalog != nil && r.isOffered(call.Tool) && r.routeToAdded(from, line, text, call.Tool):
		return false
	case isCall || hasInput:
		return r.screen(from, line, text, m.Params, call)
	case m.IsRequest():
		if m.Method == string(mcp.MethodInitialize) {
			r.session.readInitialize(m.Params)
		}
		req := request{origin: from, method: m.Method}
		if m.Method == methodList {
			req.cursor, req.stateless = jsonrpc.Text(jsonrpc.Get(m.Params, "cursor")), jsonrpc.IsStateless(m.Params)
		}
		return r.track(req)
	case m.Method == methodCancelled:
		id := jsonrpc.Get(m.Params, "requestId")
		if r.calls.cancel(id) {
			return false
		}
		r.abandon(id)
	}
	return true
}

// screen puts a call for the upstream to the guard, and reports whether to
// forward it now. A call without an id that is not allowed leaves only its audit
// record. line is nil for a member of a batch.
func (r *relay) screen(from origin, line, text, params []byte, call jsonrpc.Call) bool {
	refusal, waiting := r.judge(from, call)
	switch {
	case refusal == nil && waiting == nil:
		req := r.watched(request{origin: from, method: from.method(), text: text}, params, call)
		return from.id == nil || r.track(req)
	case waiting != nil && from.id == nil:
		waiting.Refuse()
	case waiting != nil:
		r.askThenForward(from, line, text, waiting)
	case from.id != nil:
		r.answer(from, from.response(jsonrpc.IsStateless(params), refusal))
	}
	return false
}

// response answers a call in the upstream's place. Only a tool call can be refused with
// a result; any other request gets an error.
func (o origin) response(stateless bool, result *mcp.CallToolResult) []byte {
	if o.notTool != "" {
		refusal := gate.AsError(result)
		data, _ := json.Marshal(refusal.Data) // plain maps and strings
		return jsonrpc.ErrorWithData(o.id, mcp.INVALID_REQUEST, refusal.Message, data)
	}
	if stateless && !result.NeedsInput() {
		result.ResultType = mcp.ResultTypeComplete
	}
	text, err := json.Marshal(result)
	if err != nil {
		return jsonrpc.Error(o.id, mcp.INTERNAL_ERROR, "sinkguard refused the call: "+err.Error())
	}
	return jsonrpc.Result(o.id, text)
}

// judge is [gate.Gate.Screen] for a call to the upstream.
func (r *relay) judge(from origin, call jsonrpc.Call) (*mcp.CallToolResult, *gate.PendingCall) {
	d := sink.Decision{Verdict: sink.DenyCommand}
	switch {
	case from.notTool == "" && !r.isOffered(call.Tool):
		d.Detail = fmt.Sprintf("%.200q is left out by proxy.tools", r.prefix+call.Tool)
		d.FixHints = []string{"Use one of the tools that are listed, or ask the user to change proxy.tools."}
	case slices.Contains(r.unanswered, call.Tool):
		d.Detail = fmt.Sprintf("%q is listed in shell_replaces, and the proxy has no shell to answer in its place",
			call.Tool)
		d.FixHints = []string{"Ask the user to start the proxy with --with-shell, " +
			"or to remove this tool from proxy.shell_replaces."}
	case r.watch.Full():
		d.Verdict = sink.DenyUninspectable
		d.Detail = "the server has left more calls unanswered than --watch can keep track of"
		d.FixHints = []string{"Send the call again when others have finished, or ask the user to restart the server."}
	default:
		refusal, waiting := r.gate.Screen(call.Tool, call.Arguments)
		if refusal == nil && waiting == nil {
			waiting = r.repeatedCommand(call)
		}
		return refusal, waiting
	}
	return r.gate.Refuse(call.Tool, call.Arguments, d), nil
}

func (r *relay) rejectOutline(outline []byte) { r.rejectAll(outline, jsonrpc.ErrTooLong) }

// rejectAll answers a line that cannot be read, under whichever ids it shows.
func (r *relay) rejectAll(text []byte, cause error) {
	messages, batched := jsonrpc.Split(text)
	for _, text := range messages {
		m, _ := jsonrpc.Parse(text)
		r.reject(&m, batched, cause)
	}
}

// reject answers a message from the client that is not forwarded, and records it
// if it may have been a call.
func (r *relay) reject(m *jsonrpc.Message, batched bool, cause error) {
	r.log.Warn("a message from the client was not forwarded", zap.Error(cause))
	if r.session.takeReply(m, false) {
		return
	}
	call, isCall, err := m.Call()
	if !isCall && err == nil {
		call, isCall, _ = m.Input()
	}
	if isCall || err != nil {
		audit.Screened(r.gate.Audit, audit.Call{Server: r.gate.Server, Tool: call.Tool},
			sink.Decision{Verdict: sink.DenyUninspectable})
	}
	reason := "sinkguard did not forward the message: " + cause.Error()
	id := m.ID
	if m.IsResponse() && id != nil {
		// The id is the upstream's, and it is the upstream that waits.
		r.toUpstream.Send(jsonrpc.Error(id, mcp.INTERNAL_ERROR, reason))
		id = nil
	}
	r.answer(origin{batched: batched}, jsonrpc.Error(id, jsonrpc.Code(cause), reason))
}
