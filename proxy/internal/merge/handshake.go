package merge

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/version"
)

// revisions are those that open with initialize, oldest first.
var revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"}

// How long the client is kept waiting for a server that is starting.
const (
	initWait  = 3 * time.Second  // by initialize
	firstWait = 5 * time.Second  // by lists, counted from initialize
	callWait  = 10 * time.Second // by a request for that very server
)

// setInitParams lets the servers be initialized, on behalf of the client that sent params.
// Only the first call counts.
func (h *hub) setInitParams(params []byte) {
	if h.initParams != nil {
		return
	}
	if !slices.Contains(revisions, jsonrpc.Text(jsonrpc.Get(params, "protocolVersion"))) {
		params = jsonrpc.Set(params, "protocolVersion", jsonrpc.Quote(revisions[len(revisions)-1]))
	}
	if jsonrpc.Get(params, "capabilities") == nil {
		params = jsonrpc.Set(params, "capabilities", []byte("{}"))
	}
	if jsonrpc.Get(params, "clientInfo") == nil {
		params = jsonrpc.Set(params, "clientInfo", h.info())
	}
	h.initParams, h.initTime = params, time.Now()
	h.wake()
}

// markInitialized notes that the client has finished initialization, or skipped it.
func (h *hub) markInitialized() {
	if !h.initialized {
		h.initialized = true
		h.setInitParams(nil)
		h.wake()
	}
}

// inSession reports whether the client is ready to hear from the servers.
func (h *hub) inSession() bool { return h.initialized && h.initializing == 0 }

func (h *hub) info() []byte {
	return fmt.Appendf(nil, `{"name":"sinkguard","version":%s}`, jsonrpc.Quote(version.String()))
}

func (h *hub) initialize(c *call, params []byte) {
	h.setInitParams(params)
	h.initializing++
	h.goLocked(func() {
		h.await(h.initTime.Add(initWait), func() bool {
			return !slices.ContainsFunc(h.members, func(m *member) bool {
				return m.failure == nil && m.initResult == nil
			})
		})
		result := fmt.Appendf(nil, `{"protocolVersion":%s,"capabilities":%s,"serverInfo":%s}`,
			jsonrpc.Get(h.initParams, "protocolVersion"), h.capabilities(), h.info())
		if text := h.instructions(); text != "" {
			result = jsonrpc.Set(result, "instructions", jsonrpc.Quote(text))
		}
		c.succeed(result)
		for _, m := range h.members {
			m.missed = m.missed || m.initResult == nil
		}
		h.initializing--
		h.wake()
	})
}

// capabilities returns those that any server has, or may have once it has started.
// Every list can change, since servers come and go.
func (h *hub) capabilities() []byte {
	merged := []byte(`{"tools":{"listChanged":true}}`)
	add := func(value string, path ...string) {
		if slices.ContainsFunc(h.members, func(m *member) bool {
			return m.hasCapability(path...) || m.initResult == nil && path[0] != "tasks"
		}) {
			merged = jsonrpc.SetPath(merged, []byte(value), path...)
		}
	}
	add(`{"listChanged":true}`, "prompts")
	add(`{"listChanged":true}`, "resources")
	add(`true`, "resources", "subscribe")
	add(`{}`, "completions")
	add(`{}`, "logging")
	add(`{}`, "tasks", "list")
	add(`{}`, "tasks", "cancel")
	add(`{}`, "tasks", "requests", "tools", "call")
	return merged
}

func (h *hub) instructions() string {
	var parts []string
	for _, m := range h.members {
		if text := jsonrpc.Text(jsonrpc.Get(m.initResult, "instructions")); text != "" {
			parts = append(parts, fmt.Sprintf("# %s\n\nThe names of this server's tools and prompts "+
				"start with %s.\n\n%s", m.Name, m.prefix, text))
		}
	}
	return strings.Join(parts, "\n\n")
}

// handshake initializes the server behind l, once the client has said who it is.
func (l *link) handshake() {
	m, h := l.member, l.hub
	if !h.await(never, func() bool { return l.closed || h.initParams != nil }) || l.closed {
		return
	}
	result, err := l.roundTrip("initialize", h.initParams, startLimit)
	if revision := jsonrpc.Text(jsonrpc.Get(result, "protocolVersion")); err == nil &&
		!slices.Contains(revisions, revision) {
		err = fmt.Errorf("it answered with revision %.40q", revision)
	}
	// This is also how a crash is answered, and then the exit status says more.
	if refusal, ok := errors.AsType[*responseError](err); ok && refusal.code == strconv.Itoa(codeInternal) {
		h.await(time.Now().Add(time.Second), func() bool { return l.closed })
	}
	if err != nil {
		l.stop(fmt.Errorf("initialize failed: %w; a merged server must speak a revision from %s to %s, "+
			"and any other needs a proxy of its own",
			err, revisions[0], revisions[len(revisions)-1]))
		return
	}
	m.initResult = result
	h.wake()
	if !h.await(never, func() bool { return l.closed || h.inSession() }) || l.closed {
		return
	}

	l.send(jsonrpc.Notification("notifications/initialized"))
	if h.logLevel != nil && m.hasCapability("logging") {
		l.sendUnawaited("logging/setLevel", h.logLevel)
	}
	for _, params := range m.subscriptions {
		l.sendUnawaited("resources/subscribe", params)
	}
	l.open()
	if m.failure != nil {
		h.Log.Info("server " + m.quoted() + " is running")
	}
	if m.failure = nil; m.missed {
		m.missed = false
		m.notifyListsChanged()
	}
	h.wake()
}
