package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"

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
