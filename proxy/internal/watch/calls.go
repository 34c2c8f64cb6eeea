// Package watch decides whether a server may start a program, by comparing its
// command line with the arguments of the server's recent calls.
package watch

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

// The manual states these limits.
const (
	// A call that the server may still be working on is never dropped to make room.
	// At these limits, new calls are refused.
	maxOpenCalls = 16384
	maxOpenBytes = 256 << 20
	detachedTime = time.Hour

	maxRecentCalls = 256
	maxRecentBytes = 16 << 20
	recentTime     = 10 * time.Minute
)

// A Watch holds the calls to one run of a server. It is safe for concurrent use.
type Watch struct {
	gate    *gate.Gate
	enforce atomic.Bool
	now     func() time.Time

	judging   sync.Mutex // held while a program is judged, which never holds up the relay
	serverPID int        // that of the first exec
	own       map[ownScript]bool
	audited   map[auditKey]int64 // with the [audit.Generation] of the record

	mu          sync.Mutex
	awaited     queue               // the client waits for the answer
	detached    queue               // nobody waits, but the work may go on: cancelled, a task, or without an id
	recent      queue               // answered
	commandArgs map[string][]string // by tool, those that a person has approved for this run
	earlier     string              // the last lines that hooked shells have read for the awaited calls
}

// New returns a watch that reports to g, and follows its rules as they change.
func New(g *gate.Gate, enforce bool) *Watch {
	w := &Watch{
		gate: g, now: time.Now, own: map[ownScript]bool{}, audited: map[auditKey]int64{},
		commandArgs: map[string][]string{},
	}
	w.SetEnforce(enforce)
	return w
}

// SetEnforce says whether a finding stops the program, or is only recorded.
func (w *Watch) SetEnforce(enforce bool) { w.enforce.Store(enforce) }

// ApproveCommands takes these arguments of a tool for command lines from now on.
func (w *Watch) ApproveCommands(tool string, arguments []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commandArgs[tool] = append(w.commandArgs[tool], arguments...)
}

// WouldAsk reports whether a command line in one of these arguments is still stopped.
func (w *Watch) WouldAsk(tool string, arguments []string) bool {
	guard := w.gate.CurrentGuard()
	w.mu.Lock()
	defer w.mu.Unlock()
	trust := trustIn(guard, tool, w.commandArgs[tool])
	return w.enforce.Load() &&
		slices.ContainsFunc(arguments, func(a string) bool { return trust(a) < injection.Anything })
}

// A Call is one that the server was sent. The methods of a nil Call do nothing.
type Call struct {
	watch     *Watch
	tool      string
	size      int
	arguments *injection.Arguments
	onStop    func(*Call)
	refusal   atomic.Pointer[sink.Decision]

	stoppedMeanwhile atomic.Pointer[sink.Decision] // a program, for an earlier call

	// Under watch.judging:
	operands           []string // the arguments that have been a program's operand
	quoted             bool     // a shell has had its operators as data
	blamed, blamedLate bool     // it has a finding, and the client no longer waited at the last

	// Under watch.mu:
	canAsk   bool
	approved []string  // the arguments that a person has let this call use as command lines
	queue    *queue    // nil once forgotten
	since    time.Time // in queue
}

// Full reports whether there is no room for another call. A nil Watch has room.
func (w *Watch) Full() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forget()
	return len(w.awaited.calls)+len(w.detached.calls) >= maxOpenCalls ||
		w.awaited.bytes+w.detached.bytes >= maxOpenBytes
}

// Add takes a copy of a call that the server is about to be sent. If a program is
// stopped for it before [Call.Release], onStop is called once, before the exec fails.
// It is nil for a call that gets no answer.
func (w *Watch) Add(tool string, arguments []byte, onStop func(*Call)) *Call {
	c := &Call{watch: w, tool: tool, size: len(tool) + len(arguments), onStop: onStop}
	c.arguments = injection.NewArguments(arguments)
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.awaited.calls) == 0 {
		w.earlier = ""
	}
	if onStop == nil {
		c.move(&w.detached)
	} else {
		c.move(&w.awaited)
	}
	return c
}

// AllowAsking lets the watch stop the call with [sink.AskCommand], if an argument other
// than those approved turns out to be a command line. Call it before forwarding.
func (c *Call) AllowAsking(approved []string) {
	c.update(func(*Watch) { c.canAsk, c.approved = true, approved })
}

// Release notes that the client waits no longer. It settles [Call.Refusal].
func (c *Call) Release() {
	c.update(func(w *Watch) {
		if c.queue == &w.awaited {
			c.move(&w.detached)
		}
	})
}

// Done notes that the server has finished with the call.
func (c *Call) Done() { c.update(func(w *Watch) { c.move(&w.recent) }) }

func (c *Call) update(change func(*Watch)) {
	if c != nil {
		c.watch.mu.Lock()
		defer c.watch.mu.Unlock()
		change(c.watch)
		c.watch.forget()
	}
}

// Refusal returns what to answer in the server's place, or nil.
func (c *Call) Refusal() *sink.Decision {
	if c == nil {
		return nil
	}
	return c.refusal.Load()
}

// Explain returns why a call failed for a program that could not start, or nil. If that was stopped
// for an earlier call, only the response shows whether it was this one's program.
func (c *Call) Explain(response []byte) *sink.Decision {
	if c == nil || c.stoppedMeanwhile.Load() == nil || !denied().Match(response) || !failed().Match(response) {
		return nil
	}
	return c.stoppedMeanwhile.Load()
}

var (
	denied = text.LazyRegexp(`EACCES|ermission denied`)
	failed = text.LazyRegexp(`"isError"\s*:\s*true|"error"\s*:\s*\{`) // in a string, the quotes would be escaped
)

// A queue holds calls, oldest first.
type queue struct {
	calls []*Call
	bytes int
}

// move puts the call at the end of a queue, or in none.
func (c *Call) move(to *queue) {
	if from := c.queue; from != nil {
		i := slices.Index(from.calls, c)
		from.calls, from.bytes = slices.Delete(from.calls, i, i+1), from.bytes-c.size
	}
	if c.queue, c.since = to, c.watch.now(); to != nil {
		to.calls, to.bytes = append(to.calls, c), to.bytes+c.size
	}
}

// forget drops the calls that are past a limit. Size alone never drops the newest.
func (w *Watch) forget() {
	older := func(q *queue, age time.Duration) bool { return len(q.calls) > 0 && w.now().Sub(q.calls[0].since) > age }
	for older(&w.detached, detachedTime) {
		w.detached.calls[0].move(nil)
	}
	q := &w.recent
	for len(q.calls) > maxRecentCalls || len(q.calls) > 1 && q.bytes > maxRecentBytes || older(q, recentTime) {
		q.calls[0].move(nil)
	}
}
