package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/stdio"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	maxHeldCalls     = 1024
	maxOpenQuestions = 50 // for the person's sake: a waiting call costs the proxy little
	maxCommandLines  = 64
)

// A relay is the state of one Run. One goroutine reads each side, and handles a
// line to the end before it reads the next, which keeps their order.
type relay struct {
	Config
	// ctx outlives the caller's context: calls get a grace period at shutdown.
	ctx     context.Context
	cancel  context.CancelFunc
	gate    *gate.Gate
	rules   func() *Rules // the current ones
	session *stdio.Session
	pending *pending
	catalog *catalog

	toClient, toUpstream, toStderr *jsonrpc.Writer
	process                        *upstream.Process
	hasSpoken                      atomic.Bool // the upstream has sent a message, so it has started

	probes  *jsonrpc.Caller // asks the upstream for its tools
	probing atomic.Bool
	probed  <-chan struct{} // closed when the last probe has ended or is overdue

	watch        *watch.Watch                          // nil without Config.Watch
	watchSees    atomic.Bool                           // it sees what the upstream starts
	commandLines *lru.Cache[callDigest, sink.Decision] // the calls that it stopped for a command line
	checkHooks   func()                                // until it is nil, it runs for each message of the upstream's
}

// newRelay returns a relay without an upstream. cfg must be complete.
func newRelay(ctx context.Context, cfg Config) (r *relay, err error) {
	first := &Rules{cfg.Guard, cfg.Watch, cfg.Filter}
	r = &relay{
		Config: cfg, rules: func() *Rules { return first }, pending: newPending(),
		toClient: jsonrpc.NewWriter(cfg.Stdout), toStderr: jsonrpc.NewWriter(cfg.Stderr),
	}
	if cfg.Reload != nil {
		r.rules = func() *Rules { return cmp.Or(cfg.Reload(), first) }
	}
	r.commandLines, _ = lru.New[callDigest, sink.Decision](maxCommandLines) // fails only for a bad size
	r.gate = &gate.Gate{
		Guard:  func() *sink.Guard { return r.rules().Guard },
		Server: cfg.Name, Audit: cfg.Audit, Log: cfg.Log, Prompter: gate.NewPrompter(cfg.StateDir, cfg.Approver),
	}
	r.gate.ConfigPath, r.gate.MaxOpen = cfg.ConfigFile, maxOpenQuestions
	if r.catalog, err = newCatalog(cfg); err != nil {
		return nil, err
	}
	r.session = stdio.NewSession(ctx, cfg.sessionID, r.toClient, maxHeldCalls)
	if r.ownsTools() {
		if err := r.Tools.RegisterSession(ctx, r.session); err != nil {
			r.session.Close(0)
			return nil, fmt.Errorf("proxy: open a session with Tools: %w", err)
		}
		r.warnOfUnlisted()
	}
	r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return r, nil
}

// ownsTools is false in Merge, but for the one relay that lists the added tools under their own names.
func (r *relay) ownsTools() bool { return r.Tools != nil && r.prefix == "" }

// connect gives the relay its upstream's input.
func (r *relay) connect(input io.Writer) {
	r.toUpstream = jsonrpc.NewWriter(input)
	r.probes = jsonrpc.NewCaller(r.toUpstream)
}

func (r *relay) close() {
	r.session.Close(jsonrpc.StallTime)
	r.cancel()
	r.toClient.Close(jsonrpc.StallTime)
	waitFor(r.catalog.reports(), drainTime)
	r.toStderr.Close(drainTime)
	if r.ownsTools() {
		r.Tools.UnregisterSession(context.Background(), r.sessionID)
	}
}

// With no reply due, the first three add up to less than the two seconds that clients
// wait before they signal the proxy.
const (
	exitTime  = 1300 * time.Millisecond // from the end of input to SIGTERM
	termGrace = 400 * time.Millisecond  // from SIGTERM to SIGKILL
	drainTime = 200 * time.Millisecond  // for output still in a pipe whose writer is gone

	lastReplyTime = time.Minute            // for replies that are due when the input ends
	replyTime     = time.Second            // of that, while the upstream's input stays open
	exitGrace     = 500 * time.Millisecond // replaces exitTime when no reply is awaited
)

var errHungUp = errors.New("the upstream server closed its input or output, and was ended")

// supervise runs both directions until one side ends, then shuts down the other.
func (r *relay) supervise(ctx context.Context) (failure error) {
	inputEnded, outputEnded := make(chan error, 1), make(chan struct{})
	go func() { inputEnded <- jsonrpc.ReadLines(r.ctx, r.Stdin, r.fromClient) }()
	go func() {
		defer close(outputEnded)
		_ = jsonrpc.ReadLines(r.ctx, r.process.Stdout, r.fromUpstream)
	}()
	defer func() { _ = r.process.Stdout.Close() }()
	// alive ends when the upstream can no longer answer and its remaining output has been relayed.
	// The end of its output is not enough to go by, since a child may have inherited the pipe.
	alive, lose := context.WithCancel(r.ctx)
	go func() {
		defer lose()
		select {
		case <-outputEnded:
		case <-r.process.Exited():
		case <-r.toUpstream.Failed():
		}
		waitFor(outputEnded, drainTime)
	}()

	grace, died := exitGrace, false
	select {
	case <-ctx.Done():
	case <-r.toClient.Failed():
	case <-alive.Done():
		died = true
		if ctx.Err() == nil { // a service manager may signal both processes at once
			failure = errHungUp
		}
	case err := <-inputEnded:
		if err != nil {
			failure = fmt.Errorf("read from the client: %w", err)
		}
		termAt := time.Now().Add(exitTime)
		if died = r.awaitReplies(ctx, alive); died && r.pending.has(isDue) {
			failure = errHungUp
		}
		grace = max(time.Until(termAt), exitTime-replyTime)
	}

	r.toClient.WindDown()
	r.session.Stop()
	if died { // the client need not wait until the group is gone
		r.failPending("the upstream server stopped before it answered; its standard error may say why")
		grace = drainTime
	}
	state := r.process.Stop(grace, termGrace)
	r.toUpstream.Close(0)
	if !died {
		waitFor(outputEnded, drainTime) // it may have answered on its way out
		r.failPending("sinkguard shut down before the upstream server answered")
	}
	if state != nil && ctx.Err() == nil && (!state.Success() || died && failure != nil) {
		return fmt.Errorf("the upstream server stopped (%s)", state)
	}
	return failure
}

// awaitReplies waits for the replies that are due when the client's input has ended, while
// the client still reads. The upstream's input stays open at first, since many servers
// drop their work when it closes. Then it closes, as it would without a proxy.
//
// It reports whether the upstream was lost before that.
func (r *relay) awaitReplies(ctx, alive context.Context) (died bool) {
	r.session.Questions.End()
	r.toClient.WindDown()
	ctx, cancel := context.WithTimeout(ctx, lastReplyTime)
	defer cancel()
	closeAt := time.Now().Add(replyTime)
	r.toClient.While(ctx, func() bool {
		held, due, unsent := r.session.Busy(), r.pending.has(isDue), !r.toUpstream.Idle()
		return held || alive.Err() == nil && (due && unsent || (due || unsent) && time.Now().Before(closeAt))
	})
	if alive.Err() != nil {
		return true
	}
	r.process.CloseInput()
	r.toClient.While(ctx, func() bool { return alive.Err() == nil && r.pending.has(isDue) })
	return false
}

// failPending answers every request that waits for the upstream, now or later, with an error.
func (r *relay) failPending(reason string) {
	for _, req := range r.pending.close(reason) {
		r.fail(req, reason)
	}
}

// waitFor returns once done is closed, or after limit.
func waitFor(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}
