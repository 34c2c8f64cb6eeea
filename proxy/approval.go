package proxy

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// holdAndAsk asks a person about a call while other messages pass. It returns a refusal
// if the call cannot be held, and otherwise nil.
func (r *relay) holdAndAsk(req *request, waiting *gate.PendingCall) []byte {
	if r.hold(req, func(ctx context.Context, req *request) []byte { return r.ask(ctx, req, waiting) }) != nil {
		return req.response(waiting.Refuse())
	}
	return nil
}

// ask forwards a held call if a person approves it, and otherwise returns the response.
func (r *relay) ask(ctx context.Context, req *request, waiting *gate.PendingCall) []byte {
	// A part that cannot be read is left empty, which never approves anything.
	var roundTrip mcp.CallToolRequest
	if p := &roundTrip.Params; isToolCall(req) { // only that is answered with input_required
		p.RequestState = jsonrpc.Text(jsonrpc.Get(req.Params, "requestState"))
		_ = json.Unmarshal(jsonrpc.Get(req.Params, "inputResponses"), &p.InputResponses)
		_ = json.Unmarshal(jsonrpc.Get(req.Params, "_meta"), &p.Meta)
		_ = json.Unmarshal(jsonrpc.Get(req.Params, "task"), &p.Task)
	}
	outcome := waiting.Ask(ctx, roundTrip)
	if outcome.Reply != nil {
		return req.response(outcome.Reply)
	}
	if req.resume = outcome.Resume; outcome.Strip {
		params := jsonrpc.Delete(jsonrpc.Delete(req.Params, "requestState"), "inputResponses")
		req.Text = jsonrpc.Set(req.Text, "params", params)
	}
	if always := waiting.Question.Always; always != nil && r.watch != nil {
		if req.approved = always.CommandArgs; outcome.ForSession {
			r.watch.ApproveCommands(req.Call.Tool, req.approved)
		}
	}
	r.forward(req)
	return nil
}
