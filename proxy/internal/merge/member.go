package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second // a run of this length also resets the back-off
	startLimit   = 2 * time.Minute  // for the response to initialize; npx may have to download
)

// A member is the state of one server that survives its restarts.
type member struct {
	Server
	hub    *hub
	prefix string

	link       *link  // nil between runs
	initResult []byte // its last result of initialize
	failure    error  // why it last stopped, until it is ready again
	missed     bool   // the client has been answered without its entries

	lists         map[*kind]*list
	subscriptions map[string][]byte // parameters of resources/subscribe, by URI
}

func newMember(h *hub, server Server) *member {
	m := &member{Server: server, hub: h, lists: map[*kind]*list{}, subscriptions: map[string][]byte{}}
	if server.Plain == nil {
		m.prefix = rules.ToolPrefix(server.Name)
	}
	for _, k := range kinds {
		m.lists[k] = &list{}
	}
	m.link = newLink(m) // so that the first request has somewhere to wait
	return m
}

func (m *member) quoted() string { return strconv.Quote(m.Name) }

func (m *member) ready() bool { return m.link != nil && m.link.ready }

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

// keepRunning runs the server until the hub stops. It is called without the lock.
func (m *member) keepRunning() {
	h := m.hub
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		started := time.Now()
		m.run()
		if time.Since(started) > maxBackoff {
			backoff = firstBackoff
		}
		select {
		case <-h.ctx.Done():
			return
		case <-time.After(backoff):
		}
		h.mu.Lock()
		if h.ending {
			h.mu.Unlock()
			return
		}
		m.link = newLink(m)
		h.mu.Unlock()
	}
}

// run serves m.link until the server stops. It is called without the lock, by the
// one goroutine that sets m.link.
func (m *member) run() {
	h, l := m.hub, m.link
	output, out := io.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- m.Serve(l.ctx, l.input, out)
		_ = out.Close()
	}()
	h.goLocked(l.handshake)
	_ = h.read(output, l.fromServer)
	// A server that stops during the handshake fails it too, which says less.
	failure := cmp.Or(<-served, context.Cause(l.ctx), errors.New("it stopped"))
	l.stop(nil)
	_ = l.input.Close()

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil || h.ending && l.ready {
		failure = errors.New("sinkguard is shutting down")
	} else if m.failure == nil || m.failure.Error() != failure.Error() {
		h.Log.Warn(fmt.Sprintf("server %s is not available, and will be restarted: %v", m.quoted(), failure))
	}
	wasReady := l.ready
	m.link, m.failure = nil, failure
	l.close(m.unavailable())
	if wasReady && h.ctx.Err() == nil && !h.ending {
		m.missed = true
		m.notifyListsChanged()
	}
	h.wake()
}

func (m *member) unavailable() string {
	return fmt.Sprintf("server %s is not available: %v", m.quoted(), m.failure)
}
