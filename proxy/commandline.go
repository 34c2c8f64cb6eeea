package proxy

import (
	"crypto/sha256"
	"slices"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// This file handles a call whose argument the watch found to be a whole command line.
// The shell was stopped, since an exec cannot wait for a person without holding up
// all others. So the proxy asks, and on a yes sends the call again.

type callDigest [sha256.Size]byte

func digestOf(call jsonrpc.Call) callDigest {
	return sha256.Sum256(slices.Concat([]byte(call.Tool+"\x00"), call.Arguments))
}

// commandQuestion returns the question about req if the watch stopped it for a command
// line, or else nil.
func (r *relay) commandQuestion(req request) *gate.PendingCall {
	d := req.watched.Refusal()
	if d == nil || d.Question == nil {
		return nil
	}
	m, _ := jsonrpc.Parse(req.text)
	call, isCall, _ := m.Call()
	if !isCall {
		call, _, _ = m.Input()
	}
	r.commandLines.Add(digestOf(call), *d)
	return r.gate.Pending(call.Tool, call.Arguments, *d)
}

// askAboutCommand takes over a request that has left pending, and reports whether there
// is a question about it.
func (r *relay) askAboutCommand(req request) bool {
	waiting := r.commandQuestion(req)
	if waiting == nil {
		return false
	}
	var line []byte
	if !req.batched {
		line = append(slices.Clone(req.text), '\n')
	}
	r.askThenForward(req.origin, line, req.text, waiting)
	return true
}

// repeatedCommand returns the question about a call that the watch has stopped before,
// or nil. A retry, which may carry the answer, then does not start the tool in vain.
func (r *relay) repeatedCommand(call jsonrpc.Call) *gate.PendingCall {
	if r.watch == nil || r.commandLines.Len() == 0 {
		return nil
	}
	d, ok := r.commandLines.Get(digestOf(call))
	if !ok || !r.watch.WouldAsk(call.Tool, d.Always.CommandArgs) {
		return nil
	}
	d.Started = false
	return r.gate.Pending(call.Tool, call.Arguments, d)
}
