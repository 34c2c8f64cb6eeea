package merge

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

const (
	listWait  = 3 * time.Second // until the client gets a server's last list in place of a new one
	pageLimit = time.Minute

	maxPages    = 10_000
	maxListSize = 32 << 20
)

// A kind is one of the lists that servers keep.
type kind struct {
	method, field string
	key           string // the member that identifies an entry; a "name" gets the prefix
	capability    []string
	notification  string // the notification of a change, if there is one
}

var (
	tools     = &kind{"tools/list", "tools", "name", []string{"tools"}, "notifications/tools/list_changed"}
	prompts   = &kind{"prompts/list", "prompts", "name", []string{"prompts"}, "notifications/prompts/list_changed"}
	resources = &kind{"resources/list", "resources", "uri", []string{"resources"},
		"notifications/resources/list_changed"}
	templates = &kind{"resources/templates/list", "resourceTemplates", "uriTemplate", []string{"resources"},
		resources.notification}
	tasks = &kind{"tasks/list", "tasks", "taskId", []string{"tasks", "list"}, ""}

	kinds = []*kind{tools, prompts, resources, templates, tasks}
)

// A list is what one server last listed of one kind.
type list struct {
	entries []entry
	keys    map[string]bool // nil until it has been fetched

	started, stored int  // fetches, counted so that an older one does not replace a newer
	current         bool // a fetch has begun since the server last announced a change
	overdue         bool // the client went on without a fetch that is still running
	warned          bool // of an entry that an earlier server has too
}

// An entry is as the client sees it.
type entry struct {
	key  string
	text []byte
	own  string // the server's own name for a tool or a prompt
}

func (h *hub) listChanged(k *kind) {
	if k.notification != "" {
		h.toClient.Send(jsonrpc.Notification(k.notification))
	}
}

// list answers c with the entries of every running server, on one page.
func (h *hub) list(c *call, k *kind, params []byte) {
	if jsonrpc.Text(jsonrpc.Get(params, "cursor")) != "" {
		c.fail(mcp.INVALID_PARAMS, "the cursor is not one that sinkguard gave out; list again without it")
		return
	}
	h.goLocked(func() {
		h.refresh(k)
		var merged [][]byte
		for _, m := range h.members {
			if !m.ready() {
				m.missed = true
				continue
			}
			for _, e := range m.lists[k].entries {
				if owner := h.listedBy(k, e.key); owner == m {
					merged = append(merged, e.text)
				} else if !m.lists[k].warned {
					m.lists[k].warned = true
					h.Log.Warn(fmt.Sprintf("servers %s and %s both list %.200q, which goes to the first, as does "+
						"all else that both list; to reach both, "+
						"give one a proxy of its own", owner.quoted(), m.quoted(), e.key))
				}
			}
		}
		c.succeed(jsonrpc.Set(nil, k.field, jsonrpc.Array(merged...)))
	})
}

// listedBy returns the first server whose last list had key, or nil. One that is down
// keeps its entries, so that no request for it goes to another.
func (h *hub) listedBy(k *kind, key string) *member {
	for _, m := range h.members {
		if m.lists[k].keys[key] {
			return m
		}
	}
	return nil
}

// refresh fetches lists from all servers at once. It gives up the lock until they
// have come or are overdue.
func (h *hub) refresh(wanted ...*kind) {
	running := 0
	for _, m := range h.members {
		for _, k := range wanted {
			running++
			h.goLocked(func() {
				m.refresh(k)
				running--
				h.wake()
			})
		}
	}
	h.await(never, func() bool { return running == 0 })
}

func (m *member) refresh(k *kind) {
	h, known := m.hub, m.lists[k]
	h.await(h.initTime.Add(firstWait), func() bool {
		return m.ready() || m.failure != nil && m.initResult == nil || m.link == nil
	})
	if !m.ready() || known.overdue || !m.mayList(k) {
		return
	}
	known.started++
	known.current = true
	l, turn, done := m.link, known.started, false
	h.goLocked(func() {
		entries, keys, err := l.fetch(k)
		if err != nil && m.hasCapability(k.capability...) && k != templates && l.ctx.Err() == nil {
			h.Log.Warn(fmt.Sprintf("%s of server %s is incomplete: %v", k.method, m.quoted(), err))
		}
		if turn > known.stored && (err == nil || len(entries) > 0) {
			if known.overdue && !slices.EqualFunc(entries, known.entries,
				func(a, b entry) bool { return bytes.Equal(a.text, b.text) }) {
				h.listChanged(k)
			}
			known.entries, known.keys, known.stored = entries, keys, turn
		}
		known.overdue, done = false, true
		h.wake()
	})
	if !h.await(time.Now().Add(listWait), func() bool { return done }) {
		known.overdue = true
	}
}

// fetch reads every page of a list. With an error it returns the entries so far.
func (l *link) fetch(k *kind) (entries []entry, keys map[string]bool, err error) {
	keys = map[string]bool{}
	params, cursors, size := []byte("{}"), map[string]bool{}, 0
	for len(cursors) < maxPages && size < maxListSize {
		page, err := l.roundTrip(k.method, params, pageLimit)
		if err != nil {
			return entries, keys, err
		}
		size += len(page)
		elements, _ := jsonrpc.Elements(jsonrpc.Get(page, k.field))
		for _, text := range elements {
			key, own := jsonrpc.Text(jsonrpc.Get(text, k.key)), ""
			if key != "" && k.key == "name" {
				if own, key = key, l.member.prefix+key; k == tools && l.member.prefix != "" {
					key = rules.ListedName(l.member.prefix, own)
				}
				text = jsonrpc.Set(text, k.key, jsonrpc.Quote(key))
			}
			if k == tasks {
				text = l.member.toClientTask(text, k.key)
				key = jsonrpc.Text(jsonrpc.Get(text, k.key))
			}
			if key != "" && !keys[key] {
				entries, keys[key] = append(entries, entry{key, text, own}), true
			}
		}
		cursor := jsonrpc.Get(page, "nextCursor")
		switch {
		case jsonrpc.Text(cursor) == "":
			return entries, keys, nil
		case cursors[string(cursor)]:
			return entries, keys, errors.New("its cursors go round in a circle")
		}
		cursors[string(cursor)], params = true, jsonrpc.Set(params, "cursor", cursor)
	}
	return entries, keys, fmt.Errorf("it is past the limit of %d pages or %d MiB", maxPages, maxListSize>>20)
}
