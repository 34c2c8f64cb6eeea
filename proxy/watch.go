package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	// stoppedReplyTime is how long the refusal of a stopped call waits to take the
	// place of the upstream's reply. That keeps a batch whole, and makes it safe for
	// the client to use the id again.
	stoppedReplyTime = 500 * time.Millisecond
	maxCommandLines  = 64
)

// start starts the upstream, watched and confined as cfg says. Call unwatch once it has stopped.
func (r *relay) start(cfg Config) (process *upstream.Process, unwatch func(), err error) {
	start := func() (err error) {
		r.process, err = upstream.Start(cfg.Command)
		return err
	}
	onExec, hooks, err := r.beginWatch(cfg)
	stop := func() {}
	switch {
	case err != nil:
	case cfg.Confine != nil:
		stop, err = startConfined(cfg, onExec, hooks, start)
	case onExec != nil:
		stop, err = intercept.Start(cfg.Command, onExec, start)
	default:
		err = start()
	}
	if err == nil {
		return r.process, func() { stop(); hooks.Close() }, nil
	}
	if hooks.Close(); r.process != nil {
		r.process.Stop(termGrace, termGrace)
		_ = r.process.Stdout.Close()
	}
	return nil, nil, err
}

// beginWatch returns what judges the programs that the upstream starts: one of the two, or
// neither if the watch is off.
func (r *relay) beginWatch(cfg Config) (onExec func(*intercept.Exec) bool, hooks *hook.Server, err error) {
	switch cfg.Watch {
	case "":
		return nil, nil, nil
	case sink.Deny, sink.Warn:
	default:
		return nil, nil, fmt.Errorf("the Watch mode is %q, not %q or %q", cfg.Watch, sink.Deny, sink.Warn)
	}
	useHooks, err := hook.Chosen(cfg.WatchWith)
	if err != nil {
		return nil, nil, err
	}
	r.gate.Audit = audit.UnderWatch(r.gate.Audit, r.watchSees.Load)
	r.watch = watch.New(r.gate, cfg.Watch == sink.Deny)
	r.commandLines, _ = lru.New[callDigest, sink.Decision](maxCommandLines) // fails only for a bad size
	if useHooks {
		hooks, err = r.attachHooks(cfg)
		return nil, hooks, err
	}
	r.watchSees.Store(upstream.Elsewhere(cfg.Command.Args) == "")
	return r.watch.Decide, nil, nil
}

// watched makes a call known to the watch, which must happen before it is forwarded.
func (r *relay) watched(req request, params []byte, call jsonrpc.Call) request {
	if r.watch == nil {
		req.text = nil
		return req
	}
	req.text = bytes.Clone(req.text)
	r.watch.SetEnforce(r.rules().Watch != sink.Warn)
	var onStop func(*watch.Call)
	if req.id != nil && replyIsDue(req.method) {
		req.stateless = jsonrpc.IsStateless(params)
		stopped := req
		onStop = func(c *watch.Call) {
			stopped.watched = c
			r.refuseSoon(stopped)
		}
	}
	req.watched = r.watch.Add(call.Tool, watchedText(req.origin, call), onStop)
	if call.Tool != rules.ResourceTool { // a URI is no command line
		req.watched.AllowAsking(req.approved)
	}
	return req
}

var (
	uriSeparators = text.LazyRegexp(`/|[?&][\w.-]+=|[?#]`)
	plainWord     = text.LazyRegexp(`^(\w[\w.-]*:?)?$`)
)

// watchedText returns the arguments for the watch to look for. A server splices the
// variables of a URI template, which its SDK and then its own code may each decode, so a URI
// counts in pieces too. The watch takes a repeated name.
func watchedText(from origin, call jsonrpc.Call) []byte {
	if from.notTool == "" || call.Tool != rules.ResourceTool {
		return call.Arguments
	}
	const maxPieces = 64
	var members [][]byte
	uris, _ := jsonrpc.Split(jsonrpc.Get(call.Arguments, "uri"))
	for _, quoted := range uris {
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
func (r *relay) refuseSoon(req request) {
	r.abandoned.Add(jsonrpc.Key(req.id), struct{}{})
	time.AfterFunc(stoppedReplyTime, func() {
		if r.pending.takeSame(req) {
			r.toUpstream.Send(jsonrpc.Cancellation(req.id))
			if !r.askAboutCommand(req) {
				r.answer(req.origin, r.refusal(req))
			}
		}
	})
}

// refusal returns the response for a call that the watch stopped, or nil.
func (r *relay) refusal(req request) []byte {
	d := req.watched.Refusal()
	if d == nil {
		return nil
	}
	return req.response(req.stateless, r.gate.Refusal(*d))
}

// replaceIfStopped returns what the client gets in place of m, the upstream's response to
// req, if the watch stopped that call. It is nil if the call is answered elsewhere.
func (r *relay) replaceIfStopped(m *jsonrpc.Message, req request) (refusal []byte, changed bool) {
	if !startsTask(m.Result) {
		req.watched.Done()
	}
	if r.askAboutCommand(req) {
		return nil, true
	}
	refusal = r.refusal(req)
	return refusal, refusal != nil
}

// startsTask reports whether a call's result says only that the work has begun.
func startsTask(result []byte) bool {
	return jsonrpc.Get(result, "task", "taskId") != nil || jsonrpc.Get(result, "taskId") != nil
}
