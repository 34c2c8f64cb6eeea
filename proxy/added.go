package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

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

// methodProbe stands for the method of our own tools/list among pending requests.
const methodProbe = "sinkguard/probe"

// probePrefix starts the ids of our own requests. The client never sees it, so
// its ids cannot collide with them.
var probePrefix = newIDPrefix()

func newIDPrefix() string { return "sinkguard-" + rand.Text() + "-" }

func isProbeID(id []byte) bool { return strings.HasPrefix(jsonrpc.Text(id), probePrefix) }

// routeToAdded takes over a call that is, or may be, for an added tool, and reports
// whether it did. The call goes on in a goroutine of its own.
func (r *relay) routeToAdded(from origin, line, text []byte, name string) bool {
	tool := r.catalog.candidate(name)
	if tool == "" {
		return false
	}
	isUpstream, certain := r.catalog.owner(name)
	if isUpstream && certain {
		return false
	}

	line, text = copyCall(line, text)
	m, _ := jsonrpc.Parse(text)
	run := func(ctx context.Context) []byte {
		if !certain {
			r.probe(ctx, name, m.Params)
			isUpstream, _ = r.catalog.owner(name)
		}
		switch {
		case ctx.Err() != nil:
			return jsonrpc.Error(from.id, mcp.INTERNAL_ERROR, "sinkguard shut down before the call could start")
		case isUpstream:
			if call, _, _ := m.Call(); r.screen(from, line, text, m.Params, call) {
				r.forwardLate(ctx, from.id, line)
			}
			return nil
		case from.id == nil:
			r.log.Warn("a call without an id was not run", zap.String("tool", tool))
			return nil
		case r.catalog.lacks(name):
			// It is not forwarded either: a server may run a tool that it does not list.
			call, _, _ := m.Call()
			audit.NotDelivered(r.gate.Audit, audit.Call{Server: r.gate.Server, Tool: name, Arguments: call.Arguments})
			return jsonrpc.Error(from.id, mcp.INVALID_PARAMS,
				fmt.Sprintf("server %q has no tool %q", r.gate.Server, name))
		}
		return r.local.call(ctx, from.id, tool, m.Params)
	}
	if err := r.calls.start(r.ctx, from.id, run, func(response []byte) { r.answer(from, response) }); err != nil &&
		from.id != nil {
		r.answer(from, jsonrpc.Error(from.id, mcp.INVALID_REQUEST, err.Error()))
	}
	return true
}

// probe lists the upstream's tools for a call to name that came before the
// client listed them, or after they changed. If that fails, the catalog keeps
// what it knew.
func (r *relay) probe(ctx context.Context, name string, callParams []byte) {
	limit := probeTime
	if r.pending.has(methodCall) {
		limit = silentProbeTime
		if r.upstreamStarted.Load() {
			limit = busyProbeTime
		}
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case r.probing <- struct{}{}:
		defer func() { <-r.probing }()
	case <-ctx.Done():
		return
	}
	// An overdue probe shows that another would wait in vain.
	if _, certain := r.catalog.owner(name); certain || r.pending.has(methodProbe) {
		return
	}

	params := probeParams(callParams)
	for cursor := ""; ; {
		page := r.listPage(ctx, params)
		if !jsonrpc.IsObject(page) {
			return
		}
		r.catalog.extend(cursor, page)
		if cursor = nextCursor(page); cursor == "" {
			return
		}
		params = jsonrpc.Set(params, "cursor", jsonrpc.Get(page, "nextCursor"))
	}
}

// probeParams returns parameters for tools/list in the protocol era of a call.
func probeParams(callParams []byte) []byte {
	params := []byte("{}")
	if !jsonrpc.IsStateless(callParams) {
		return params
	}
	var meta []byte
	for _, key := range []string{mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo} {
		if value := jsonrpc.Get(callParams, "_meta", key); value != nil {
			meta = jsonrpc.Set(meta, key, value)
		}
	}
	return jsonrpc.Set(params, "_meta", meta)
}

// listPage requests a page of the upstream's tools, and returns it or nil.
func (r *relay) listPage(ctx context.Context, params []byte) []byte {
	id, result := jsonrpc.Quote(probePrefix+rand.Text()), make(chan []byte, 1)
	if r.track(request{origin: origin{id: id}, method: methodProbe, probe: result}) {
		r.toUpstream.Send(jsonrpc.Request(id, methodList, params))
	}
	select {
	case page := <-result:
		return page
	case <-ctx.Done():
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			r.pending.take(id)
		}
		return nil
	}
}
