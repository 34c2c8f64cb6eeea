// Package watch decides whether a server may start a program, by comparing its
// command line with the arguments of the server's recent calls.
package watch

import (
	"container/list"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate"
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

	maxWholeBytes = 1 << 20 // of the newest answered calls, whose long arguments are compared whole
)

// A Watch holds the calls to one run of a server. It is safe for concurrent use.
type Watch struct {
	gate    *gate.Gate
	enforce atomic.Bool
	now     func() time.Time

	serverPID int // that of the first exec; only Decide uses it

	mu       sync.Mutex
	awaited  queue // the client waits for the answer
	detached queue // nobody waits, but the work may go on: cancelled, a task, or without an id
	recent   queue // answered

	own         map[ownScript]struct{}
	commandArgs map[string][]string // by tool, those that a person has approved for this run

	audited      map[auditKey]struct{}
	auditedSince time.Time
}

// New returns a watch that reports to g, and follows its rules as they change.
func New(g *gate.Gate, enforce bool) *Watch {
	w := &Watch{gate: g, now: time.Now, own: map[ownScript]struct{}{}, audited: map[auditKey]struct{}{}}
	w.commandArgs = map[string][]string{}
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
	return w.enforce.Load() && slices.ContainsFunc(arguments,
		func(a string) bool { return trust(a) < injection.Anything })
}

// A Call is one that the server was sent. The methods of a nil Call do nothing.
type Call struct {
	watch  *Watch
	tool   string
	size   int
	onStop func(*Call)

	// Under watch.mu:
	arguments *injection.Arguments
	operands  []string // the arguments that have been a program's operand
	canAsk    bool
	approved  []string // the arguments that a person has let this call use as command lines
	queue     *queue   // nil once forgotten
	place     *list.Element
	since     time.Time // in queue
	refusal   *sink.Decision
	quoted    bool          // a shell has had its operators as data
	reported  map[bool]bool // by lateness
}

// Full reports whether there is no room for another call. A nil Watch has room.
func (w *Watch) Full() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forget()
	return w.awaited.Len()+w.detached.Len() >= maxOpenCalls || w.awaited.bytes+w.detached.bytes >= maxOpenBytes
}

// Add takes a copy of a call that the server is about to be sent. If a program is
// stopped for it before [Call.Release], onStop is called once, before the exec fails.
// It is nil for a call that gets no answer.
func (w *Watch) Add(tool string, arguments []byte, onStop func(*Call)) *Call {
	c := &Call{watch: w, tool: tool, size: len(tool) + len(arguments), onStop: onStop}
	c.arguments = injection.NewArguments(arguments)
	w.mu.Lock()
	defer w.mu.Unlock()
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
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	c.canAsk, c.approved = true, approved
}

// Release notes that the client waits no longer. It settles [Call.Refusal].
func (c *Call) Release() {
	if c == nil {
		return
	}
	w := c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.queue == &w.awaited {
		c.move(&w.detached)
	}
}

// Done notes that the server has finished with the call.
func (c *Call) Done() {
	if c == nil {
		return
	}
	w := c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	c.move(&w.recent)
	w.forget()
}

// Refusal returns what to answer in the server's place, or nil.
func (c *Call) Refusal() *sink.Decision {
	if c == nil {
		return nil
	}
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	return c.refusal
}

// A queue holds calls, oldest first.
type queue struct {
	list.List
	bytes int
}

func (q *queue) oldest() *Call {
	c, _ := q.Front().Value.(*Call)
	return c
}

func (q *queue) calls() (calls []*Call) {
	for e := q.Front(); e != nil; e = e.Next() {
		c, _ := e.Value.(*Call)
		calls = append(calls, c)
	}
	return calls
}

// move puts the call at the end of a queue, or in none.
func (c *Call) move(to *queue) {
	if c.queue != nil {
		c.queue.Remove(c.place)
		c.queue.bytes -= c.size
	}
	if c.queue = to; to != nil {
		c.place, c.since = to.PushBack(c), c.watch.now()
		to.bytes += c.size
	}
}

// shorten bounds what large calls cost the programs that start after them. The server may
// still be at work on a detached call, so at first that stays whole, whatever its size.
func (w *Watch) shorten(newestFirst []*Call) {
	room := maxWholeBytes
	for _, c := range newestFirst {
		switch {
		case c.queue == &w.detached && w.now().Sub(c.since) <= recentTime:
		case c.size <= room:
			room -= c.size
		default:
			c.arguments = c.arguments.Shortened()
		}
	}
}

// forget drops the calls that are past a limit. Size alone never drops the newest.
func (w *Watch) forget() {
	now := w.now()
	for q := &w.detached; q.Len() > 0 && now.Sub(q.oldest().since) > detachedTime; {
		q.oldest().move(nil)
	}
	q := &w.recent
	for q.Len() > maxRecentCalls || q.Len() > 1 && q.bytes > maxRecentBytes ||
		q.Len() > 0 && now.Sub(q.oldest().since) > recentTime {
		q.oldest().move(nil)
	}
}
