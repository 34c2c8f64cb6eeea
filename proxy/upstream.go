package proxy

import (
	"bytes"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// fromUpstream handles one line from the upstream. No verdict depends on it, so
// it is read only as far as routing needs and not validated.
func (r *relay) fromUpstream(line []byte, tooLong error) {
	messages := jsonrpc.ParseLine(line, tooLong)
	if tooLong != nil {
		r.dropOversized(messages)
		return
	}
	protocol, edited := false, false
	var kept [][]byte
	for _, m := range messages {
		text, expected := r.amend(m)
		protocol = protocol || expected || m.Fault == nil && m.Versioned // a JSON log line has no "jsonrpc" member
		edited = edited || !bytes.Equal(text, m.Text)
		if text != nil {
			kept = append(kept, text)
		}
	}
	if !protocol {
		r.toStderr.Forward(line)
		return
	}
	r.hasSpoken.Store(true)
	if r.checkHooks != nil {
		r.checkHooks()
	}
	switch {
	case !edited:
		r.toClient.Forward(line)
	case len(kept) > 0:
		r.toClient.Send(frame(messages[0], bytes.Join(kept, []byte(","))))
	}
}

// amend returns what the client gets for m, which may be nil, and whether m answers a known request.
func (r *relay) amend(m *jsonrpc.Message) (text []byte, expected bool) {
	if m.Method == methodListChanged {
		r.catalog.expire()
	}
	if m.Fault != nil || m.ID == nil || !m.IsResponse() {
		return m.Text, false
	}
	req, abandoned := r.pending.take(m.ID)
	switch {
	case abandoned || r.probes.Take(m):
		return nil, true
	case req == nil:
		return r.filterList(m.Text), false // it may be a list whose request has been forgotten
	case req.Method == methodList:
		return r.filterList(r.catalog.amendList(req, m)), true
	case req.Method == string(mcp.MethodInitialize) || req.Method == "server/discover":
		return r.catalog.amendHandshake(m), true
	}
	// An approved call may come back once, if the upstream asks the client for input.
	if req.resume != nil && jsonrpc.Text(jsonrpc.Get(m.Result, "resultType")) == string(mcp.ResultTypeInputRequired) {
		req.resume(jsonrpc.Text(jsonrpc.Get(m.Result, "requestState")))
	}
	if req.watched != nil && !startsTask(m.Result) {
		req.watched.Done()
	}
	return r.unlessStopped(req, m.Text), true
}

// dropOversized tells whoever waits on a message from the upstream that it was too long to relay.
func (r *relay) dropOversized(outlines []*jsonrpc.Message) {
	r.Log.Warn("a message from the upstream server was not forwarded", zap.Error(jsonrpc.ErrTooLong))
	reason := "sinkguard did not forward the upstream server's message: " + jsonrpc.ErrTooLong.Error()
	for _, m := range outlines {
		if m.IsRequest() {
			r.toUpstream.Send(jsonrpc.Errorf(m.ID, mcp.INVALID_REQUEST, "%s", reason))
		} else if req, _ := r.pending.take(m.ID); !r.probes.Take(m) && req != nil {
			r.fail(req, reason)
		}
	}
}
