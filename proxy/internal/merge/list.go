package merge

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

const listWait = 3 * time.Second // until the client gets a server's last list in place of a new one

// A kind is one of the lists that servers keep.
type kind struct {
	method, field string
	key           string // the member that identifies an entry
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
	ownKeys map[string]string // by each entry's key, the server's own spelling of it

	started, stored int  // fetches, counted so that an older one does not replace a newer
	current         bool // a fetch has begun since the server last announced a change
	overdue         bool // the client went on without a fetch that is still running
	warned          bool // of an entry that an earlier server has too
}

// An entry is as the client sees it.
type entry struct {
	key  string
	text []byte
}

func (h *hub) listChanged(k *kind) {
	if k.notification != "" {
		h.toClient.Send(jsonrpc.Notification(k.notification))
	}
}

// list answers c with the entries of every running server, on one page.
func (h *hub) list(c *call, k *kind) {
	if jsonrpc.Text(jsonrpc.Get(c.Params, "cursor")) != "" {
		c.fail(mcp.INVALID_PARAMS, "the cursor is not one that sinkguard gave out; list again without it")
		return
	}
	go h.locked(func() {
		h.refresh(k)
		var merged [][]byte
		for _, m := range h.members {
			if !m.ready {
				m.missed = true
				continue
			}
			for _, e := range m.lists[k].entries {
				if owner := h.listedBy(k, e.key); owner == m {
					merged = append(merged, e.text)
				} else if !m.lists[k].warned {
					m.lists[k].warned = true
					h.Log.Warn(fmt.Sprintf("servers %q and %q both list %.200q, which goes to the first, as does all "+
						"else that both list; to reach both, give one a proxy of its own", owner.Name, m.Name, e.key))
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
		if m.lists[k].ownKeys[key] != "" {
			return m
		}
	}
	return nil
}

// refresh fetches lists from all servers at once. It gives up the lock until they
// have come or are overdue.
func (h *hub) refresh(wanted ...*kind) {
	h.awaitUntil(h.initTime.Add(firstWait), func() bool {
		return !slices.ContainsFunc(h.members, func(m *member) bool {
			return !m.ready && !m.down && (m.failure == nil || m.initResult != nil) // it is on its way
		})
	})
	running := map[*list]bool{}
	for _, m := range h.members {
		for _, k := range wanted {
			if known := m.lists[k]; m.ready && !known.overdue && m.mayList(k) {
				running[known] = true
				m.fetch(k, func() { delete(running, known) })
			}
		}
	}
	h.awaitUntil(time.Now().Add(listWait), func() bool { return len(running) == 0 })
	for known := range running {
		known.overdue = true
	}
}

// fetch reads and stores a list in the background, and then calls done.
func (m *member) fetch(k *kind, done func()) {
	known := m.lists[k]
	known.started++
	known.current = true
	ctx, caller, turn := m.ctx, m.caller, known.started
	go func() {
		var elements [][]byte
		var unusable error
		err := caller.List(ctx, k.method, []byte("{}"), func(_ string, page []byte) {
			// Its entries will stand beside those of other servers, which it must not spoil.
			if unusable = cmp.Or(unusable, jsonrpc.Validate(page)); unusable == nil {
				more, _ := jsonrpc.Elements(jsonrpc.Get(page, k.field))
				elements = append(elements, more...)
			}
		})
		err = cmp.Or(unusable, err)
		m.hub.locked(func() {
			if err != nil && m.hasCapability(k.capability...) && k != templates && ctx.Err() == nil {
				m.hub.Log.Warn(fmt.Sprintf("%s of server %q is incomplete: %v", k.method, m.Name, err))
			}
			if turn > known.stored && (err == nil || len(elements) > 0) {
				known.stored = turn
				m.store(k, elements)
			}
			known.overdue = false
			done()
		})
	}()
}

// store replaces a list, and announces that if the client was given another meanwhile.
func (m *member) store(k *kind, elements [][]byte) {
	var entries []entry
	ownKeys := map[string]string{}
	for _, text := range elements {
		own := jsonrpc.Text(jsonrpc.Get(text, k.key))
		switch {
		case own == "":
			continue
		case k == tasks:
			text = m.toClientTask(text, k.key)
		case k == tools && m.prefix != "":
			text = jsonrpc.Set(text, k.key, jsonrpc.Quote(rules.ListedName(m.prefix, own)))
		case k == prompts:
			text = jsonrpc.Set(text, k.key, jsonrpc.Quote(m.prefix+own))
		}
		if key := jsonrpc.Text(jsonrpc.Get(text, k.key)); ownKeys[key] == "" {
			entries, ownKeys[key] = append(entries, entry{key, text}), own
		}
	}
	// MCP cannot amend the result of initialize, and a description is the other text that reaches the model.
	if late := m.instructions(); k == tools && late != m.told && late != "" && len(entries) > 0 {
		description := strings.TrimSpace(jsonrpc.Text(jsonrpc.Get(entries[0].text, "description")) + "\n\n" + late)
		entries[0].text = jsonrpc.Set(entries[0].text, "description", jsonrpc.Quote(description))
	}
	known, same := m.lists[k], func(a, b entry) bool { return bytes.Equal(a.text, b.text) }
	if known.overdue && !slices.EqualFunc(entries, known.entries, same) {
		m.hub.listChanged(k)
	}
	known.entries, known.ownKeys = entries, ownKeys
}
