package merge

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

var logLevels = strings.Fields("debug info notice warning error critical alert emergency")

// serve answers a request, or sends it to the server that it is for.
func (h *hub) serve(c *call, params []byte) {
	switch {
	case c.method == "initialize":
		h.initialize(c, params)
		return
	case c.method == "server/discover" || jsonrpc.IsStateless(params):
		h.undelivered("", c.text)
		c.fail(mcp.METHOD_NOT_FOUND, "sinkguard merges servers under revisions %s; open with initialize",
			strings.Join(revisions, ", "))
		return
	case c.method == "ping":
		c.succeed([]byte("{}"))
		return
	}

	h.markInitialized()
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.method == c.method }); i >= 0 {
		h.list(c, kinds[i], params)
		return
	}
	switch c.method {
	case methodCall:
		h.routeByName(c, tools, "params", "name")
	case "prompts/get":
		h.routeByName(c, prompts, "params", "name")
	case "resources/read", "resources/subscribe", "resources/unsubscribe":
		h.routeByURI(c, jsonrpc.Text(jsonrpc.Get(params, "uri")))
	case "completion/complete":
		if jsonrpc.Text(jsonrpc.Get(params, "ref", "type")) == "ref/prompt" {
			h.routeByName(c, prompts, "params", "ref", "name")
		} else {
			h.routeByURI(c, jsonrpc.Text(jsonrpc.Get(params, "ref", "uri")))
		}
	case "tasks/get", "tasks/result", "tasks/cancel":
		h.routeByTask(c, jsonrpc.Text(jsonrpc.Get(params, "taskId")))
	case "logging/setLevel":
		h.setLevel(c, params)
	default:
		c.fail(mcp.METHOD_NOT_FOUND, "sinkguard cannot tell which server %.100q is for", c.method)
	}
}

func (h *hub) setLevel(c *call, params []byte) {
	if !slices.Contains(logLevels, jsonrpc.Text(jsonrpc.Get(params, "level"))) {
		c.fail(mcp.INVALID_PARAMS, "the level must be one of %s", strings.Join(logLevels, ", "))
		return
	}
	h.logLevel = params
	for _, m := range h.members {
		if m.ready() && m.hasCapability("logging") {
			m.link.sendUnawaited(c.method, params)
		}
	}
	c.succeed([]byte("{}"))
}

// routeByName sends c to the server whose prefix the name at path has. Lists are
// needed only where several fit, as a__b__c does the servers a and a__b, and for a
// name that was shortened.
func (h *hub) routeByName(c *call, k *kind, path ...string) {
	name := jsonrpc.Text(jsonrpc.Get(c.text, path...))
	fits := slices.DeleteFunc(slices.Clone(h.members), func(m *member) bool {
		return !strings.HasPrefix(name, m.prefix) || m.Plain != nil && (k != tools || !slices.Contains(m.Plain, name))
	})
	deliver := func(m *member) {
		switch {
		case m == nil && len(fits) == 0:
			h.undelivered("", c.text)
			c.fail(mcp.INVALID_PARAMS, "unknown name %.200q; use one from %s, which has the form server__name", name,
				k.method)
			return
		case m == nil:
			m = slices.MaxFunc(fits, func(a, b *member) int { return len(a.prefix) - len(b.prefix) })
		}
		own, prefixed := strings.CutPrefix(name, m.prefix)
		if !prefixed {
			entries := m.lists[k].entries
			own = entries[slices.IndexFunc(entries, func(e entry) bool { return e.key == name })].own
		}
		c.text = jsonrpc.SetPath(c.text, jsonrpc.Quote(own), path...)
		h.forward(c, m)
	}
	if len(fits) > 1 || len(fits) == 0 && k == tools && rules.MayBeShortened(name) {
		h.find(c, func() *member { return h.listedBy(k, name) }, []*kind{k}, deliver)
	} else {
		deliver(h.listedBy(k, name))
	}
}

func (h *hub) routeByURI(c *call, uri string) {
	owner := func() *member {
		for _, m := range h.members {
			if c.method == "resources/unsubscribe" && m.subscriptions[uri] != nil {
				return m
			}
		}
		// A list that is still to be fetched may decide.
		if slices.ContainsFunc(h.members, func(m *member) bool {
			return m.ready() && m.hasCapability("resources") && !m.lists[resources].current
		}) {
			return h.listedBy(resources, uri)
		}
		return h.resourceOwner(uri)
	}
	h.find(c, owner, []*kind{resources, templates}, func(m *member) {
		if m = cmp.Or(m, h.resourceOwner(uri), h.likelyOwner(uri)); m == nil {
			c.fail(mcp.RESOURCE_NOT_FOUND, "no server has the resource %.200q", uri)
			return
		}
		h.forward(c, m)
	})
}

func (h *hub) routeByTask(c *call, id string) {
	owner := func() *member {
		t, _ := h.tasks.Get(id)
		return t.member
	}
	h.find(c, owner, []*kind{tasks}, func(m *member) {
		if m == nil {
			c.fail(mcp.INVALID_PARAMS, "no server has the task %.200q", id)
			return
		}
		c.text = m.toServerTask(c.text, "params", "taskId")
		h.forward(c, m)
	})
}

// find calls then with the server that owner names. If it names none, the lists are
// fetched first, and then may still get nil.
func (h *hub) find(c *call, owner func() *member, lists []*kind, then func(*member)) {
	if m := owner(); m != nil {
		then(m)
		return
	}
	h.goLocked(func() {
		if h.refresh(lists...); c.open() {
			then(owner())
		}
	})
}

// forward sends c to m, and the response to the client.
func (h *hub) forward(c *call, m *member) {
	params := jsonrpc.Get(c.text, "params")
	uri := jsonrpc.Text(jsonrpc.Get(params, "uri"))
	l := m.link
	r := &request{text: m.toServerTask(c.text, relatedTask("params")...),
		token: bytes.Clone(jsonrpc.Get(params, "_meta", "progressToken"))}
	r.done = func(response []byte, sent bool) {
		if !sent {
			h.undelivered(m.Name, r.text)
		}
		if c.id == nil {
			c.finish(nil)
			return
		}
		switch result := jsonrpc.Get(response, "result"); {
		case c.method == "resources/unsubscribe":
			delete(m.subscriptions, uri)
		case c.method == "resources/subscribe" && result != nil:
			m.subscriptions[uri] = jsonrpc.Set(nil, "uri", jsonrpc.Quote(uri))
		case c.method == "completion/complete" && result == nil && sent && !m.hasCapability("completions"):
			// The client asked because another server completes.
			response = jsonrpc.Result(c.id, []byte(`{"completion":{"values":[]}}`))
		case sent:
			h.rememberLinks(l, result)
		}
		c.finish(jsonrpc.Set(m.toClientTasks(c.method, response), "id", c.id))
	}
	if l == nil {
		r.done(jsonrpc.Error(c.id, codeInternal, m.unavailable()), false)
		return
	}
	if c.id != nil {
		r.id = h.newID()
		r.text = jsonrpc.Set(r.text, "id", r.id)
	}
	c.link, c.ownID, c.text = l, r.id, nil
	l.submit(r)
	if h.ending {
		h.wake()
	}
}
