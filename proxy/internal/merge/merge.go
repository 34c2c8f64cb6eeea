// Package merge serves several MCP servers as one.
//
// It rewrites names and ids, joins lists and restarts servers. It screens nothing:
// each server is a function over two streams, and the proxy supplies a guarded relay.
// Messages are edited as raw bytes, so only names and ids change.
//
// Tools and prompts are routed by their prefix (route.go), resources by the lists,
// templates and links that name them (owner.go), and tasks to the server that created
// them (task.go). A server's requests reach the client under new ids (request.go).
// A slow server holds up the client only for the waits in handshake.go and list.go,
// and is announced with list_changed when it catches up. A server that exits is
// restarted, and gets the log level and its subscriptions again (member.go).
package merge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	replyTime    = time.Minute             // for the replies that are due when the client's input ends
	stopTime     = 1500 * time.Millisecond // for the servers' remaining output
	flushTimeout = time.Second             // for a client that has stopped reading

	maxRemembered = 10_000 // of tasks, and of links to resources
)

// A Server is one of those to merge.
type Server struct {
	Name string
	// Serve runs the server once, until it stops or ctx is done.
	Serve func(ctx context.Context, in io.Reader, out io.Writer) error
	// Plain, if not nil, names all the server's tools, which then get no prefix.
	Plain []string
}

// Config describes one merged server. Every field is required.
type Config struct {
	Servers []Server
	In      io.Reader
	Out     io.Writer
	Log     *zap.Logger
	// OnUnreadable is called for each rejected message that may have been a tools/call.
	OnUnreadable func(tool string)
	// OnUndelivered is called for each other tools/call that reaches no server. server is
	// empty if the call names none.
	OnUndelivered func(server string, call jsonrpc.Call)
}

// A hub is the state of one Run.
//
// One lock guards all of it, members and links included, and methods expect it
// held unless they say otherwise. Nothing waits for a server under the lock.
type hub struct {
	Config
	ctx      context.Context
	toClient *jsonrpc.Writer
	members  []*member
	work     sync.WaitGroup

	mu             sync.Mutex
	changed        chan struct{} // closed and replaced on each change that await may be waiting for
	lastID         int64
	calls          map[*call]struct{}          // the client's requests that are not yet answered
	serverRequests map[string]serverRequest    // the servers' requests, by the id that the client sees
	tasks          *lru.Cache[string, task]    // by the id that the client sees
	linked         *lru.Cache[string, *member] // by the URIs that results have named

	initParams   []byte    // the parameters of initialize for the servers
	initTime     time.Time // when they became known
	initializing int       // initialize requests that wait for their response
	initialized  bool      // the client has finished initialization, or skipped it
	ending       bool      // the client's input has ended
	logLevel     []byte    // the parameters of the last logging/setLevel
}

// Run serves until the client's input ends, a write to it fails or ctx is done,
// and then stops every server. No failure of a server ends it.
func Run(ctx context.Context, cfg Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	h := &hub{
		Config: cfg, ctx: ctx, toClient: jsonrpc.NewWriter(cfg.Out), changed: make(chan struct{}),
		calls: map[*call]struct{}{}, serverRequests: map[string]serverRequest{},
	}
	// These fail only for a size that is not positive.
	h.tasks, _ = lru.New[string, task](maxRemembered)
	h.linked, _ = lru.New[string, *member](maxRemembered)
	for _, server := range cfg.Servers {
		h.members = append(h.members, newMember(h, server))
	}
	for _, m := range h.members {
		h.work.Go(m.keepRunning)
	}

	inputEnded := make(chan error, 1)
	go func() { inputEnded <- h.read(cfg.In, h.fromClient) }()
	var failure error
	select {
	case <-ctx.Done():
	case <-h.toClient.Failed():
	case err := <-inputEnded:
		if !errors.Is(err, io.EOF) {
			failure = fmt.Errorf("read from the client: %w", err)
		}
		h.toClient.WatchReader()
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			h.awaitReplies()
		}()
		select {
		case <-answered:
		case <-ctx.Done():
		case <-h.toClient.Failed():
		case <-time.After(replyTime): // it may be stuck behind a client that does not read
		}
	}
	stop()
	within(stopTime, h.work.Wait)
	within(flushTimeout, h.failOpenCalls)
	h.toClient.Close(flushTimeout)
	return failure
}

// read takes the lock to hand each line of src to handle. For a line that is too
// long, handle gets its outline and the error.
func (h *hub) read(src io.Reader, handle func(text []byte, tooLong error)) error {
	for lines := jsonrpc.NewReader(src); ; {
		line, err := lines.Next()
		if err != nil && !errors.Is(err, jsonrpc.ErrTooLong) {
			return err
		}
		if text := jsonrpc.Trim(line); len(text) > 0 || err != nil {
			h.mu.Lock()
			handle(text, err)
			h.mu.Unlock()
		}
	}
}

// awaitReplies takes the lock, and returns when the client is owed nothing.
func (h *hub) awaitReplies() {
	time.Sleep(20 * time.Millisecond) // a last notification has no reply to wait for
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ending = true
	h.await(never, func() bool {
		for c := range h.calls {
			if c.link == nil || !c.link.ready {
				return false
			}
		}
		return true
	})
	// Every request is with its server, so each can be told of the end.
	for _, m := range h.members {
		if l := m.link; l != nil && len(h.calls) > 0 {
			go l.endInput()
		}
	}
	h.await(never, func() bool { return len(h.calls) == 0 })
}

// failOpenCalls takes the lock, and answers the requests that are left.
func (h *hub) failOpenCalls() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.calls {
		c.fail(codeInternal, "sinkguard shut down before it could answer")
	}
}

// never is the deadline of a wait that has none.
var never = time.Now().AddDate(100, 0, 0)

// await gives up the lock until done holds, the deadline passes or the hub stops.
// It returns done's last answer.
func (h *hub) await(deadline time.Time, done func() bool) bool {
	ctx, cancel := context.WithDeadline(h.ctx, deadline)
	defer cancel()
	for !done() {
		if ctx.Err() != nil {
			return false
		}
		changed := h.changed
		h.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		h.mu.Lock()
	}
	return true
}

// wake makes every await check its condition again.
func (h *hub) wake() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// goLocked runs f under the lock, in a goroutine of its own so that it may await.
func (h *hub) goLocked(f func()) {
	go func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		f()
	}()
}

// newID returns an id that no other request has, in either direction.
func (h *hub) newID() []byte {
	h.lastID++
	return fmt.Append(nil, h.lastID)
}

// within runs f, and waits for it no longer than limit. f may be stuck behind a
// client that does not read.
func within(limit time.Duration, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}
