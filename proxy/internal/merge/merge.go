// Package merge serves several MCP servers as one.
//
// It rewrites names and ids, joins lists and restarts servers. It screens nothing:
// each server is a function over two streams, and the proxy supplies a guarded relay.
// Messages are edited as raw bytes, so only names and ids change.
//
// Tools and prompts are routed by their prefix, resources by the lists, templates
// and links that name them, and tasks to the server that created them (route.go).
// A server's requests reach the client under new ids (server.go).
// A slow server holds up the client only for the waits in handshake.go and list.go,
// and is announced with list_changed when it catches up. A server that exits is
// restarted, and gets the log level and its subscriptions again (member.go).
package merge

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	replyTime        = time.Minute // for the replies that are due when the client's input ends
	maxRemembered    = 10_000      // of tasks, and of links to resources
	maxRememberedKey = 4 << 10     // keeps data: URIs and their like out of memory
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
	// Audit gets the calls that reach no server, and Log the warnings.
	Audit, Log *zap.Logger
}

// A hub is the state of one Run.
//
// One lock guards all of it, members and calls included, and methods expect it
// held unless they say otherwise. Nothing waits for a server under the lock.
type hub struct {
	Config
	ctx      context.Context
	toClient *jsonrpc.Writer
	members  []*member

	mu             sync.Mutex
	changed        sync.Cond
	lastID         ownID
	calls          map[ownID]*call             // the client's messages that are not yet dealt with
	serverRequests map[ownID]serverRequest     // the servers' requests that the client has not answered
	tasks          *lru.Cache[string, task]    // by the id that the client sees
	linked         *lru.Cache[string, *member] // by the URIs that results have named

	initParams   []byte    // the parameters of initialize for the servers
	initTime     time.Time // when they became known
	initializing int       // initialize requests that wait for their response
	initialized  bool      // the client has finished initialization, or skipped it
	ending       bool      // the client's input has ended, or the hub stops
	logLevel     []byte    // the parameters of the last logging/setLevel
}

// Run serves until the client's input ends, a write to it fails or ctx is done,
// and then stops every server. No failure of a server ends it.
func Run(ctx context.Context, cfg Config) (failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	h := &hub{
		Config: cfg, ctx: ctx, toClient: jsonrpc.NewWriter(cfg.Out),
		calls: map[ownID]*call{}, serverRequests: map[ownID]serverRequest{},
	}
	h.changed.L = &h.mu
	// These fail only for a size that is not positive.
	h.tasks, _ = lru.New[string, task](maxRemembered)
	h.linked, _ = lru.New[string, *member](maxRemembered)
	for _, server := range cfg.Servers {
		h.members = append(h.members, newMember(h, server))
	}
	var running sync.WaitGroup
	for _, m := range h.members {
		running.Go(m.keepRunning)
	}

	inputEnded := make(chan error, 1)
	go func() { inputEnded <- h.read(ctx, cfg.In, h.fromClient) }()
	select {
	case <-ctx.Done():
	case <-h.toClient.Failed():
	case err := <-inputEnded:
		if err != nil {
			failure = fmt.Errorf("read from the client: %w", err)
		}
	}
	h.toClient.WindDown()
	h.awaitReplies()
	stop()
	running.Wait()
	h.locked(func() {
		for _, c := range h.calls {
			c.fail(mcp.INTERNAL_ERROR, "sinkguard shut down before it could answer")
		}
	})
	h.toClient.Close(jsonrpc.StallTime)
	return failure
}

// read takes the lock to hand each line of src to handle.
func (h *hub) read(ctx context.Context, src io.Reader, handle func(line []byte, tooLong error)) error {
	return jsonrpc.ReadLines(ctx, src, func(line []byte, tooLong error) { h.locked(func() { handle(line, tooLong) }) })
}

// awaitReplies returns when the client is owed nothing, or is gone. It is called without the lock.
func (h *hub) awaitReplies() {
	ctx, cancel := context.WithTimeout(h.ctx, replyTime)
	defer cancel()
	sleep(ctx, 20*time.Millisecond) // a last notification has no reply to wait for
	h.locked(func() { h.ending = true })
	h.toClient.While(ctx, func() (busy bool) {
		h.locked(func() {
			busy = len(h.calls) > 0
			if allSent := len(h.callsWhere(func(c *call) bool { return !c.sent })) == 0; busy && allSent {
				for _, m := range h.members {
					go m.endInput()
				}
			}
		})
		return busy
	})
}

func (h *hub) membersWhere(match func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(h.members), func(m *member) bool { return !match(m) })
}

// locked runs f under the lock, and then has every await check its condition again.
func (h *hub) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.changed.Broadcast()
	f()
}

// await gives up the lock until done holds or ctx ends. It returns done's last answer.
func (h *hub) await(ctx context.Context, done func() bool) bool {
	defer context.AfterFunc(ctx, func() { h.locked(func() {}) })()
	for h.changed.Broadcast(); !done(); h.changed.Wait() {
		if ctx.Err() != nil {
			return false
		}
	}
	return true
}

// awaitUntil is await until a deadline passes or the hub stops.
func (h *hub) awaitUntil(deadline time.Time, done func() bool) {
	ctx, cancel := context.WithDeadline(h.ctx, deadline)
	defer cancel()
	h.await(ctx, done)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// An ownID is the id under which a request is passed on, in either direction. None is 0.
type ownID int64

func (h *hub) newID() ownID {
	h.lastID++
	return h.lastID
}

func (id ownID) json() []byte { return strconv.AppendInt(nil, int64(id), 10) }

func parseID(written []byte) ownID {
	id, _ := strconv.ParseInt(jsonrpc.Key(written), 10, 64)
	return ownID(id)
}
