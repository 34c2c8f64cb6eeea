package proxy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
	"github.com/sinkguard/sinkguard/sink"
)

// stoppedReplyTime is how long the refusal of a stopped call waits to take the
// place of the upstream's reply. That keeps a batch whole, and makes it safe for
// the client to use the id again.
const stoppedReplyTime = 500 * time.Millisecond

// addToWatch makes a call known to the watch, which must happen before it is forwarded.
func (r *relay) addToWatch(req *request) {
	r.watch.SetEnforce(r.rules().Watch != sink.Warn)
	var onStop func(*watch.Call)
	if req.ID != nil && isDue(req) {
		onStop = func(*watch.Call) { r.refuseSoon(req) }
	}
	req.watched = r.watch.Add(req.Call.Tool, watchedText(req.Message), onStop)
	if req.Call.Tool != rules.ResourceTool { // a URI is no command line
		req.watched.AllowAsking(req.approved)
	}
}

var (
	uriSeparators = text.LazyRegexp(`/|[?&][\w.-]+=|[?#]`)
	plainWord     = text.LazyRegexp(`^(\w[\w.-]*:?)?$`)
)

// watchedText returns the arguments for the watch to look for. A server splices the
// variables of a URI template, which its SDK and then its own code may each decode, so a URI
// counts in pieces too. The watch takes a repeated name.
func watchedText(m *jsonrpc.Message) []byte {
	if m.Method == jsonrpc.MethodCall || m.Call.Tool != rules.ResourceTool {
		return m.Call.Arguments
	}
	const maxPieces = 64
	var members [][]byte
	value := jsonrpc.Get(m.Call.Arguments, "uri")
	uris, _ := jsonrpc.Elements(value) // those of a subscription
	for _, quoted := range append(uris, value) {
		uri := jsonrpc.Text(quoted)
		for _, piece := range append([]string{uri}, uriSeparators().Split(uri, maxPieces)...) {
			once := rules.PercentDecode([]byte(piece))
			for _, form := range slices.Compact([]string{piece, string(once), string(rules.PercentDecode(once))}) {
				if !plainWord().MatchString(form) || argshape.IsArchive([]byte(form)) {
					members = append(members, append([]byte(`"uri":`), jsonrpc.Quote(form)...))
				}
			}
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// refuseSoon sees to it that a stopped call is refused even if the upstream never
// answers. Whoever takes a request from pending answers it, so that happens once.
func (r *relay) refuseSoon(req *request) {
	r.pending.abandon(req.ID)
	time.AfterFunc(stoppedReplyTime, func() {
		if r.pending.remove(req) {
			r.toUpstream.Send(jsonrpc.Cancellation(req.ID))
			r.answer(req, r.unlessStopped(req, nil))
		}
	})
}

// unlessStopped returns response for a call that has left pending, or the refusal if the watch stopped it.
//
// An argument that is a whole command line stops its shell too, since an exec cannot wait for a person without
// holding up all others. Then the proxy asks, and on a yes sends the call again; the result here is nil.
func (r *relay) unlessStopped(req *request, response []byte) []byte {
	if waiting := r.commandQuestion(req); waiting != nil {
		return r.holdAndAsk(req, waiting)
	} else if d := cmp.Or(req.watched.Refusal(), req.watched.Explain(response)); d != nil {
		return req.response(r.gate.Refusal(*d))
	}
	return response
}

// commandQuestion returns the question about req if the watch stopped it for a command line, or else nil.
func (r *relay) commandQuestion(req *request) *gate.PendingCall {
	d := req.watched.Refusal()
	if d == nil || d.Question == nil {
		return nil
	}
	r.commandLines.Add(digestOf(req.Call), *d)
	return r.gate.Pending(req.Call.Tool, req.Call.Arguments, *d)
}

// repeatedCommand returns the question about a call that the watch has stopped before,
// or nil. A retry, which may carry the answer, then does not start the tool in vain.
func (r *relay) repeatedCommand(call jsonrpc.Call) *gate.PendingCall {
	if r.commandLines.Len() == 0 {
		return nil
	}
	d, ok := r.commandLines.Get(digestOf(call))
	if !ok || !r.watch.WouldAsk(call.Tool, d.Always.CommandArgs) {
		return nil
	}
	d.Started = false
	return r.gate.Pending(call.Tool, call.Arguments, d)
}

type callDigest [sha256.Size]byte

func digestOf(call jsonrpc.Call) callDigest {
	return sha256.Sum256(slices.Concat([]byte(call.Tool+"\x00"), call.Arguments))
}

// startsTask reports whether a call's result says only that the work has begun.
func startsTask(result []byte) bool {
	return jsonrpc.Get(result, "task", "taskId") != nil || jsonrpc.Get(result, "taskId") != nil
}
