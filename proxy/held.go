package proxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// How long a call waits to learn whether the upstream has a tool of its name. An
// upstream that is starting gets longer than one that is at work on a call, which
// must not hold up ours.
const (
	probeTime       = 10 * time.Second
	silentProbeTime = time.Second // it has a call, and may be starting or at work
	busyProbeTime   = 250 * time.Millisecond
)

// hold has the proxy work on a copy of req, so that it holds up no other. run returns the response,
// or nil if it has forwarded the call. A cancellation that came meanwhile then follows it.
func (r *relay) hold(req *request, run func(context.Context, *request) []byte) error {
	req = req.clone()
	done := func(response []byte, cancelled bool) {
		if !cancelled {
			r.answer(req, response)
		} else if response == nil {
			r.abandon(req.ID)
			r.toUpstream.Send(jsonrpc.Cancellation(req.ID))
		}
	}
	return r.session.Go(req.ID, func(ctx context.Context) []byte { return run(ctx, req) }, done)
}

// forward sends the upstream a call that was held.
func (r *relay) forward(req *request) {
	if r.track(req) {
		r.toUpstream.Forward(slices.Concat([]byte(req.before), req.Text, []byte(req.after)))
	}
}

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
	req.resume = outcome.Resume
	if outcome.Strip {
		params := jsonrpc.Delete(jsonrpc.Delete(req.Params, "requestState"), "inputResponses")
		req.Text = jsonrpc.Set(req.Text, "params", params)
	}
	if always := waiting.Question.Always; always != nil && r.watch != nil {
		req.approved = always.CommandArgs
		if outcome.ForSession {
			r.watch.ApproveCommands(req.Call.Tool, req.approved)
		}
	}
	r.forward(req)
	return nil
}

// routeToAdded holds a call that is, or may be, for an added tool, and reports whether it is one of those.
func (r *relay) routeToAdded(req *request) bool {
	if r.catalog.candidate(req.Call.Tool) == "" {
		return false
	}
	var probed <-chan struct{}
	if owner, certain := r.catalog.owner(req.Call.Tool); !certain {
		probed = r.probe(req)
	} else if owner == theUpstream {
		return false
	}
	err := r.hold(req, func(ctx context.Context, req *request) []byte {
		if probed != nil {
			select {
			case <-probed:
			case <-ctx.Done():
			}
		}
		return r.runHeld(ctx, req)
	})
	if err != nil {
		r.answer(req, jsonrpc.Errorf(req.ID, mcp.INVALID_REQUEST, "%v", err))
	}
	return true
}

// runHeld gives a held call to whoever has its tool, as far as is known by now.
func (r *relay) runHeld(ctx context.Context, req *request) (response []byte) {
	name := req.Call.Tool
	switch owner, _ := r.catalog.owner(name); {
	case ctx.Err() != nil:
		return jsonrpc.Errorf(req.ID, mcp.INTERNAL_ERROR, "sinkguard shut down before the call could start")
	case owner == theUpstream:
		refusal, waiting := r.screen(req)
		if waiting != nil {
			return r.ask(ctx, req, waiting)
		} else if refusal == nil {
			r.forward(req)
		}
		return refusal
	case req.ID == nil:
		r.Log.Warn("a call without an id was not run", zap.String("tool", r.catalog.candidate(name)))
		return nil
	case owner == nobody:
		// It is not forwarded either: a server may run a tool that it does not list.
		audit.NotDelivered(r.gate.Audit, audit.Call{Server: r.Name, Tool: name, Arguments: req.Call.Arguments})
		return jsonrpc.Errorf(req.ID, mcp.INVALID_PARAMS, "server %q has no tool %q", r.Name, name)
	}
	// mcp-go would respell or refuse some ids, so it gets one of ours.
	params := jsonrpc.Set(req.Params, "name", jsonrpc.Quote(r.catalog.candidate(name)))
	message := jsonrpc.Request(jsonrpc.Quote(rand.Text()), jsonrpc.MethodCall, params)
	return jsonrpc.Set(r.session.Handle(ctx, r.Tools, message), "id", req.ID)
}

// probe lists the upstream's tools for a call that came before the client listed them, or
// after they changed. It returns what the call waits for. One probe runs at a time: if that
// is overdue, another would wait in vain. Only the goroutine that reads the client calls it.
func (r *relay) probe(call *request) <-chan struct{} {
	if r.probing.Swap(true) {
		return r.probed
	}
	limit := probeTime
	if busy := r.pending.has(isToolCall); busy && r.hasSpoken.Load() {
		limit = busyProbeTime
	} else if busy {
		limit = silentProbeTime
	}
	params := []byte("{}")
	for _, key := range []string{mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo} {
		if value := jsonrpc.Get(call.Params, "_meta", key); value != nil && call.IsStateless() {
			params = jsonrpc.SetPath(params, value, "_meta", key) // so that it is in the call's era
		}
	}
	wait, done := context.WithTimeout(r.ctx, limit)
	r.probed = wait.Done()
	go func() {
		defer done()
		defer r.probing.Store(false)
		_ = r.probes.List(r.ctx, methodList, params, r.catalog.learn) // on failure the catalog keeps what it knew
	}()
	return r.probed
}
