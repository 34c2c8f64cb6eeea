package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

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

const startLimit = 2 * time.Minute // for a server's response to initialize; npx may have to download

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
}

// markInitialized notes that the client has finished initialization, or skipped it.
func (h *hub) markInitialized() {
	h.initialized = true
	h.setInitParams(nil)
}

func (h *hub) info() []byte {
	return fmt.Appendf(nil, `{"name":"sinkguard","version":%s}`, jsonrpc.Quote(version.String()))
}

func (h *hub) initialize(c *call) {
	h.setInitParams(c.Params)
	h.initializing++
	go h.locked(func() {
		h.awaitUntil(h.initTime.Add(initWait), func() bool {
			return !slices.ContainsFunc(h.members, func(m *member) bool {
				return m.failure == nil && m.initResult == nil
			})
		})
		result := fmt.Appendf(nil, `{"protocolVersion":%s,"capabilities":%s,"serverInfo":%s}`,
			jsonrpc.Get(h.initParams, "protocolVersion"), h.capabilities(), h.info())
		var parts []string
		for _, m := range h.members {
			m.missed = m.missed || m.initResult == nil
			if m.told = m.instructions(); m.told != "" {
				parts = append(parts, m.told)
			}
		}
		if parts != nil {
			result = jsonrpc.Set(result, "instructions", jsonrpc.Quote(strings.Join(parts, "\n\n")))
		}
		c.succeed(result)
		h.initializing--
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

// instructions returns those of the server under its name, or "".
func (m *member) instructions() string {
	text := jsonrpc.Text(jsonrpc.Get(m.initResult, "instructions"))
	if text == "" {
		return ""
	}
	return fmt.Sprintf("# %s\n\nThe names of this server's tools and prompts start with %s.\n\n%s",
		m.Name, m.prefix, text)
}

// handshake initializes one run of the server, once the client has said who it is. It is
// called without the lock, and returns early when ctx ends with that run.
func (m *member) handshake(ctx context.Context) error {
	h := m.hub
	h.locked(func() { h.await(ctx, func() bool { return h.initParams != nil }) })
	if ctx.Err() != nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	result, err := m.caller.Call(limited, "initialize", h.initParams) // neither changes while this runs
	if revision := jsonrpc.Text(jsonrpc.Get(result, "protocolVersion")); err == nil &&
		!slices.Contains(revisions, revision) {
		err = fmt.Errorf("it answered with revision %.40q", revision)
	}
	// This is also how a crash is answered, and then the exit status says more.
	if refusal, ok := errors.AsType[*jsonrpc.ResponseError](err); ok && refusal.Code == mcp.INTERNAL_ERROR {
		sleep(ctx, time.Second)
	}
	if err != nil {
		return fmt.Errorf("initialize failed: %w; a merged server must speak a revision from %s to %s, "+
			"and any other needs a proxy of its own", err, revisions[0], revisions[len(revisions)-1])
	}
	h.locked(func() {
		m.initResult = result
		if h.await(ctx, func() bool { return h.initialized && h.initializing == 0 }) && ctx.Err() == nil {
			m.join()
		}
	})
	return nil
}

// join brings an initialized server up to date, and sends it the requests that have waited.
func (m *member) join() {
	h := m.hub
	m.send(jsonrpc.Notification("notifications/initialized"))
	m.sendLogLevel()
	for _, params := range m.subscriptions {
		m.sendUnawaited("resources/subscribe", params)
	}
	m.ready = true
	for _, c := range m.calls() {
		m.transmit(c)
	}
	if m.failure != nil {
		h.Log.Info(fmt.Sprintf("server %q is running", m.Name))
	}
	if m.missed {
		m.notifyListsChanged()
	}
	m.failure, m.missed = nil, false
}

func (m *member) sendLogLevel() {
	if m.hub.logLevel != nil && m.hasCapability("logging") {
		m.sendUnawaited("logging/setLevel", m.hub.logLevel)
	}
}
