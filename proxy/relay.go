package proxy

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/ask"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	methodCall = "tools/call"
	methodList = "tools/list"

	methodCancelled   = "notifications/cancelled"
	methodListChanged = "notifications/tools/list_changed"
)

// A relay is the state of one Run. One goroutine reads each side, and handles a
// line to the end before it reads the next, which keeps their order.
type relay struct {
	// ctx outlives the caller's context: calls get a grace period at shutdown.
	ctx    context.Context
	cancel context.CancelFunc
	gate   *gate.Gate
	log    *zap.Logger

	toClient, toUpstream, toStderr *jsonrpc.Writer
	pending                        pending
	abandoned                      *lru.Cache[string, struct{}] // ids that were cancelled, or that the watch refused
	unanswered                     []string                     // replaced tools that nothing answers
	rules                          func() *Rules                // the current ones
	prefix                         string                       // empty unless the upstream is one of several

	session *clientSession
	calls   runningCalls
	lists   listCollector

	// Without Config.Watch these are nil.
	watch        *watch.Watch
	commandLines *lru.Cache[callDigest, sink.Decision] // the calls that it stopped for a command line
	watchSees    atomic.Bool                           // it sees what the upstream starts

	// Without added tools these are nil.
	local   *localServer
	catalog *catalog
	probing chan struct{} // holds a token while the upstream is asked for its tools

	process         *upstream.Process
	checkHooks      func()      // until it has an outcome, it runs before each message from the upstream is relayed
	upstreamStarted atomic.Bool // it has sent a message, so it has started
}

func newRelay(ctx context.Context, cfg Config) (r *relay, err error) {
	cfg.Audit, cfg.Log = cmp.Or(cfg.Audit, zap.NewNop()), cmp.Or(cfg.Log, zap.NewNop())
	r = &relay{
		gate:     &gate.Gate{Guard: cfg.Guard, Server: cfg.Name, Audit: cfg.Audit, Log: cfg.Log},
		log:      cfg.Log,
		rules:    cfg.currentRules(),
		prefix:   cfg.prefix,
		toClient: jsonrpc.NewWriter(cfg.Stdout),
		toStderr: jsonrpc.NewWriter(cfg.Stderr),
		lists:    listCollector{onTools: cfg.OnTools},
		probing:  make(chan struct{}, 1),
	}
	r.abandoned, _ = lru.New[string, struct{}](maxAbandoned) // it fails only for a size that is not positive
	r.gate.Reload = func() *sink.Guard { return r.rules().Guard }
	r.session = newClientSession(cmp.Or(cfg.sessionID, newSessionID()), r.toClient)
	r.gate.Prompter = ask.New(cfg.StateDir, cfg.Approver)
	r.gate.Prompter.ConfigPath, r.gate.Prompter.MaxOpen = cfg.ConfigFile, maxOpenQuestions
	if cfg.Tools != nil {
		if r.catalog, err = newCatalog(cfg.Tools, cfg.Replaces); err != nil {
			return nil, err
		}
		r.catalog.replacesOnly = r.prefix != ""
		if r.local, err = openLocal(ctx, cfg.Tools, r.session, r.prefix != ""); err != nil {
			return nil, err
		}
	} else {
		r.unanswered = slices.Clone(cfg.Replaces)
	}
	r.warnOfUnlisted()
	r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return r, nil
}

func (cfg *Config) currentRules() func() *Rules {
	first, reload := &Rules{cfg.Guard, cfg.Watch, cfg.Filter}, cfg.Reload
	if reload == nil {
		return func() *Rules { return first }
	}
	return func() *Rules { return cmp.Or(reload(), first) }
}

func (r *relay) close() {
	r.cancel()
	r.toClient.Close(flushTimeout)
	waitFor(r.lists.finished(), drainTime)
	r.toStderr.Close(drainTime)
	if r.local != nil {
		r.local.close()
	}
}
