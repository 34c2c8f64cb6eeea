package proxy

import (
	"bytes"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// fromUpstream handles one line from the upstream. No verdict depends on it, so
// it is read only as far as routing needs and not validated.
func (r *relay) fromUpstream(line []byte) {
	messages, batched := jsonrpc.Split(jsonrpc.Trim(line))
	protocol, edited := false, false
	kept := messages[:0]
	for _, text := range messages {
		m, ok := jsonrpc.Parse(text)
		var req request
		var awaited bool
		if ok && m.ID != nil && m.IsResponse() {
			req, awaited = r.pending.take(m.ID)
			if req.noteInputRequired(m.Result); !awaited && r.abandoned.Contains(jsonrpc.Key(m.ID)) {
				protocol, edited = true, true
				continue
			}
		}
		// A JSON log line has no "jsonrpc" member.
		protocol = protocol || ok && m.Versioned || awaited
		if r.lists.wants(&m, req) {
			defer r.lists.addPage(req.cursor, m.Result) // once the client has the line
		}

		if req.watched != nil {
			if refusal, changed := r.replaceIfStopped(&m, req); changed {
				if edited = true; refusal != nil {
					kept = append(kept, refusal)
				}
				continue
			}
		}
		if r.catalog != nil {
			if amended, changed := r.addTools(text, &m, req); changed {
				text, edited = amended, true
			}
		}
		// A list can also come unawaited, if its request has been forgotten.
		if m.IsResponse() && (req.method == methodList || !awaited) {
			if filtered, changed := r.filterList(text); changed {
				text, edited = filtered, true
			}
		}
		if text != nil {
			kept = append(kept, text)
		}
	}

	if protocol {
		if r.upstreamStarted.Store(true); r.checkHooks != nil {
			r.checkHooks()
		}
	}
	switch {
	case !protocol:
		r.toStderr.Forward(line)
	case !edited:
		r.toClient.Forward(line)
	case len(kept) > 0 && batched:
		r.toClient.Send(jsonrpc.Array(kept...))
	case len(kept) > 0:
		r.toClient.Send(kept[0])
	}
}

// addTools makes the added tools part of a message from the upstream. req is the
// request that m answers, if any. A nil message is not for the client.
func (r *relay) addTools(text []byte, m *jsonrpc.Message, req request) (amended []byte, changed bool) {
	switch {
	case m.Method == methodListChanged:
		r.catalog.expire()
	case req.probe != nil:
		req.probe <- bytes.Clone(m.Result)
		return nil, true
	case m.IsResponse() && isProbeID(m.ID): // its sender gave up
		return nil, true
	case req.method == "initialize" || req.method == "server/discover":
		if result, changed := r.catalog.declare(m.Result); changed {
			return jsonrpc.Set(text, "result", result), true
		}
	case req.method == methodList && jsonrpc.IsObject(m.Result):
		if result, changed := r.catalog.extend(req.cursor, m.Result); changed {
			return jsonrpc.Set(text, "result", result), true
		}
	case req.method == methodList && req.cursor == "" && r.catalog.meansNoTools(m.Error):
		result := []byte(`{"tools":[]}`)
		if req.stateless {
			result = []byte(`{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[]}`)
		}
		result, _ = r.catalog.extend("", result)
		return jsonrpc.Result(req.id, result), true
	}
	return nil, false
}

// dropOversized tells whoever waits on a message from the upstream that it was
// too long to relay.
func (r *relay) dropOversized(outline []byte) {
	r.log.Warn("a message from the upstream server was not forwarded", zap.Error(jsonrpc.ErrTooLong))
	reason := "sinkguard did not forward the upstream server's message: " + jsonrpc.ErrTooLong.Error()
	messages, _ := jsonrpc.Split(outline)
	for _, text := range messages {
		m, _ := jsonrpc.Parse(text)
		if m.IsRequest() {
			r.toUpstream.Send(jsonrpc.Error(m.ID, mcp.INVALID_REQUEST, reason))
		} else if req, ok := r.pending.take(m.ID); ok {
			r.fail(req, reason)
		}
	}
}
