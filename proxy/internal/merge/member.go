package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second // a run of this length also resets the back-off

	maxQueued = 1024   // requests that wait for a server to start
	maxOpen   = 16_384 // unanswered requests to one server, and from it
)

// A member is one server, through all its runs. Its open calls fail when a run
// ends, so none is ever sent twice.
type member struct {
	Server
	hub    *hub
	prefix string

	// Of the current run:
	ctx      context.Context
	toServer *jsonrpc.Writer
	caller   *jsonrpc.Caller
	endInput func() // flushes and closes the server's input; call it without the lock
	hasTasks bool

	ready, down             bool   // neither while it starts
	openCalls, openRequests int    // the client's to it, and its own to the client
	initResult              []byte // its last result of initialize
	failure                 error  // why it last stopped, until it is ready again
	missed                  bool   // the client has been answered without its entries
	told                    string // the instructions that the client got for it from initialize

	lists         map[*kind]*list
	subscriptions map[string][]byte // parameters of resources/subscribe, by URI
}

func newMember(h *hub, server Server) *member {
	m := &member{
		Server: server, hub: h, endInput: func() {}, lists: map[*kind]*list{}, subscriptions: map[string][]byte{},
	}
	if server.Plain == nil {
		m.prefix = rules.ToolPrefix(server.Name)
	}
	for _, k := range kinds {
		m.lists[k] = &list{}
	}
	return m
}

// hasCapability reports whether the server declared the capability at path.
func (m *member) hasCapability(path ...string) bool {
	value := jsonrpc.Get(jsonrpc.Get(m.initResult, "capabilities"), path...)
	return jsonrpc.IsObject(value) || string(value) == "true"
}

// mayList reports whether the server can have entries of a kind. Some servers have
// tools without saying so.
func (m *member) mayList(k *kind) bool { return k == tools || m.hasCapability(k.capability...) }

// notifyListsChanged tells the client that the server's entries have come or gone.
func (m *member) notifyListsChanged() {
	for _, k := range []*kind{tools, prompts, resources} {
		if m.mayList(k) {
			m.hub.listChanged(k)
		}
	}
}

// keepRunning runs the server until the hub ends. It is called without the lock.
func (m *member) keepRunning() {
	h := m.hub
	for backoff, ending := firstBackoff, false; !ending; backoff = min(2*backoff, maxBackoff) {
		started := time.Now()
		failure := m.run()
		h.locked(func() { m.leave(failure) })
		if time.Since(started) > maxBackoff {
			backoff = firstBackoff
		}
		sleep(h.ctx, backoff)
		h.locked(func() { ending = h.ending || h.ctx.Err() != nil })
	}
}

// run serves the server once, and returns why it stopped. It is called without the lock.
func (m *member) run() error {
	ctx, stop := context.WithCancelCause(m.hub.ctx)
	input, in := io.Pipe()
	output, out := io.Pipe()
	toServer := jsonrpc.NewWriter(in)
	m.hub.locked(func() {
		m.ctx, m.toServer, m.caller, m.down, m.hasTasks = ctx, toServer, jsonrpc.NewCaller(toServer), false, false
		m.endInput = sync.OnceFunc(func() {
			toServer.Close(jsonrpc.StallTime)
			_ = in.Close()
		})
	})
	var served error
	var work sync.WaitGroup
	work.Go(func() {
		served = m.Serve(ctx, input, out)
		_ = out.Close()
	})
	work.Go(func() {
		if err := m.handshake(ctx); err != nil {
			stop(err)
		}
	})
	_ = m.hub.read(context.Background(), output, m.fromServer) // it may answer on its way out
	stop(errors.New("it stopped"))
	_ = input.Close()
	work.Wait()
	return cmp.Or(served, context.Cause(ctx)) // a server that stops also fails its handshake, which says less
}

// leave fails all that waits for a server that has stopped, and cancels its requests to the client.
func (m *member) leave(failure error) {
	h := m.hub
	if h.ctx.Err() != nil || h.ending && m.ready {
		failure = errors.New("sinkguard is shutting down")
	} else if m.failure == nil || m.failure.Error() != failure.Error() {
		h.Log.Warn(fmt.Sprintf("server %q is not available, and will be restarted: %v", m.Name, failure))
	}
	announce := m.ready && h.ctx.Err() == nil && !h.ending
	m.ready, m.down, m.failure = false, true, failure
	for _, c := range m.calls() {
		m.refuse(c, "is not available: %v", failure)
	}
	m.cancelRequests(jsonrpc.Notification(jsonrpc.MethodCancelled), func(serverRequest) bool { return true })
	if announce {
		m.missed = true
		m.notifyListsChanged()
	}
}

func (m *member) calls() []*call {
	return m.hub.callsWhere(func(c *call) bool { return c.member == m })
}

// submit sends c, in its turn, once the server is ready.
func (m *member) submit(c *call) {
	const starting = "is still starting; try again later"
	c.member = m
	m.openCalls++
	switch {
	case m.down:
		m.refuse(c, "is not available: %v", m.failure)
	case m.openCalls > maxOpen:
		m.refuse(c, "has left %d requests unanswered; cancel some, or restart it", maxOpen)
	case m.ready:
		m.transmit(c)
	case m.openCalls > maxQueued:
		m.refuse(c, starting)
	default:
		time.AfterFunc(callWait, func() {
			m.hub.locked(func() {
				if !c.sent {
					m.refuse(c, starting)
				}
			})
		})
	}
}

// transmit sends c now.
func (m *member) transmit(c *call) {
	text := m.toServerTask(c.Text, relatedTask("params")...)
	if c.ID != nil {
		text = jsonrpc.Set(text, "id", c.ownID.json())
	}
	if c.sent = m.send(text); !c.sent {
		m.refuse(c, "is not reading its input")
	} else if c.ID == nil {
		c.finish(nil)
	}
	c.token, c.Message = jsonrpc.Key(jsonrpc.Get(c.Params, "_meta", "progressToken")), c.Stub()
}

// refuse answers c in the server's place, with what is wrong with that.
func (m *member) refuse(c *call, format string, args ...any) {
	c.fail(mcp.INTERNAL_ERROR, "server %q %s", m.Name, fmt.Sprintf(format, args...))
}

// send writes a message, unless the server is so far behind that this would wait.
func (m *member) send(text []byte) (sent bool) {
	if sent = !m.toServer.Full(); sent {
		m.toServer.Send(text)
	}
	return sent
}

// sendUnawaited sends a request of our own whose outcome does not matter.
func (m *member) sendUnawaited(method string, params []byte) {
	m.send(jsonrpc.Request(m.hub.newID().json(), method, params))
}
