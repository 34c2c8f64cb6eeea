package proxy

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// maxOpenQuestions is for the person's sake: a waiting call costs the proxy little.
const maxOpenQuestions = 50

// askThenForward asks a person about a call, in a goroutine of its own, and forwards line
// if they approve. line is what text, the call, came in, or nil.
func (r *relay) askThenForward(from origin, line, text []byte, waiting *gate.PendingCall) {
	line, text = copyCall(line, text)
	m, _ := jsonrpc.Parse(text)
	run := func(ctx context.Context) []byte {
		call, isCall, _ := m.Call()
		var roundTrip mcp.CallToolRequest // only a tool call is answered with input_required
		if isCall {
			roundTrip = decodeRoundTrip(m.Params)
		} else {
			call, _, _ = m.Input()
		}
		approved := waiting.Ask(r.session.in(ctx), roundTrip)
		if approved.Reply != nil {
			return from.response(jsonrpc.IsStateless(m.Params), approved.Reply)
		}
		if approved.Strip {
			params := jsonrpc.Delete(jsonrpc.Delete(m.Params, "requestState"), "inputResponses")
			line = bytes.Replace(line, text, jsonrpc.Set(text, "params", params), 1)
		}
		req := request{origin: from, method: from.method(), resume: approved.Resume, text: text}
		if always := waiting.Question.Always; always != nil && r.watch != nil {
			if req.approved = always.CommandArgs; approved.ForSession {
				r.watch.ApproveCommands(call.Tool, req.approved)
			}
		}
		if r.track(r.watched(req, m.Params, call)) {
			r.forwardLate(ctx, from.id, line)
		}
		return nil
	}
	if err := r.calls.start(r.ctx, from.id, run, func(response []byte) { r.answer(from, response) }); err != nil {
		r.answer(from, from.response(jsonrpc.IsStateless(m.Params), waiting.Refuse()))
	}
}

// copyCall copies a call and its line, for use after the next line is read. A member of
// a batch, which has no line of its own, gets one.
func copyCall(line, text []byte) (keptLine, keptText []byte) {
	if line == nil {
		return append(jsonrpc.Array(text), '\n'), bytes.Clone(text)
	}
	return bytes.Clone(line), bytes.Clone(text)
}

// forwardLate sends the upstream a call that the proxy has been running under
// ctx. A cancellation that the proxy took for itself meanwhile is sent after it.
func (r *relay) forwardLate(ctx context.Context, id, line []byte) {
	r.toUpstream.Forward(line)
	if cancelled := r.calls.release(ctx); cancelled {
		r.abandon(id)
		r.toUpstream.Send(jsonrpc.Cancellation(id))
	}
}

// decodeRoundTrip decodes the parts of a call's parameters that bear on asking. Any
// that cannot be read is left empty, which never approves anything.
func decodeRoundTrip(params []byte) (request mcp.CallToolRequest) {
	request.Params.RequestState = jsonrpc.Text(jsonrpc.Get(params, "requestState"))
	_ = json.Unmarshal(jsonrpc.Get(params, "inputResponses"), &request.Params.InputResponses)
	_ = json.Unmarshal(jsonrpc.Get(params, "_meta"), &request.Params.Meta)
	_ = json.Unmarshal(jsonrpc.Get(params, "task"), &request.Params.Task)
	return request
}

// noteInputRequired lets an approved call come back once if result, the
// upstream's, asks the client for input.
func (req request) noteInputRequired(result []byte) {
	if req.resume != nil && jsonrpc.Text(jsonrpc.Get(result, "resultType")) == string(mcp.ResultTypeInputRequired) {
		req.resume(jsonrpc.Text(jsonrpc.Get(result, "requestState")))
	}
}
