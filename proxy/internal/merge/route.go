package merge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

var logLevels = strings.Fields("debug info notice warning error critical alert emergency")

// serve answers a request, or sends it to the server that it is for.
func (h *hub) serve(c *call) {
	param := func(path ...string) string { return jsonrpc.Text(jsonrpc.Get(c.Params, path...)) }
	switch {
	case c.Method == "initialize":
		h.initialize(c)
		return
	case c.Method == "server/discover" || c.IsStateless():
		c.fail(mcp.METHOD_NOT_FOUND, "sinkguard merges servers under revisions %s; open with initialize",
			strings.Join(revisions, ", "))
		return
	case c.Method == "ping":
		c.succeed([]byte("{}"))
		return
	}

	h.markInitialized()
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.method == c.Method }); i >= 0 {
		h.list(c, kinds[i])
		return
	}
	switch c.Method {
	case jsonrpc.MethodCall:
		h.routeByName(c, tools, "params", "name")
	case "prompts/get":
		h.routeByName(c, prompts, "params", "name")
	case "resources/read", "resources/subscribe", "resources/unsubscribe":
		h.routeByURI(c, param("uri"))
	case "completion/complete":
		if param("ref", "type") == "ref/prompt" {
			h.routeByName(c, prompts, "params", "ref", "name")
		} else {
			h.routeByURI(c, param("ref", "uri"))
		}
	case "tasks/get", "tasks/result", "tasks/cancel":
		h.routeByTask(c, param("taskId"))
	case "logging/setLevel":
		h.setLevel(c, param("level"))
	default:
		c.fail(mcp.METHOD_NOT_FOUND, "sinkguard cannot tell which server %.100q is for", c.Method)
	}
}

func (h *hub) setLevel(c *call, level string) {
	if !slices.Contains(logLevels, level) {
		c.fail(mcp.INVALID_PARAMS, "the level must be one of %s", strings.Join(logLevels, ", "))
		return
	}
	h.logLevel = c.Params
	for _, m := range h.members {
		if m.ready {
			m.sendLogLevel()
		}
	}
	c.succeed([]byte("{}"))
}

// routeByName sends c to the server whose prefix the name at path has. Lists are
// needed only where several fit, as a__b__c does the servers a and a__b, and for a
// name that was shortened.
func (h *hub) routeByName(c *call, k *kind, path ...string) {
	name := jsonrpc.Text(jsonrpc.Get(c.Text, path...))
	fits := slices.DeleteFunc(slices.Clone(h.members), func(m *member) bool {
		return !strings.HasPrefix(name, m.prefix) || m.Plain != nil && (k != tools || !slices.Contains(m.Plain, name))
	})
	deliver := func(m *member) {
		switch {
		case m == nil && len(fits) == 0:
			c.fail(mcp.INVALID_PARAMS, "unknown name %.200q; use one from %s, which has the form server__name", name,
				k.method)
			return
		case m == nil:
			m = slices.MaxFunc(fits, func(a, b *member) int { return len(a.prefix) - len(b.prefix) })
		}
		own := cmp.Or(m.lists[k].ownKeys[name], strings.TrimPrefix(name, m.prefix))
		c.Call.Tool, c.Text = own, jsonrpc.SetPath(c.Text, jsonrpc.Quote(own), path...)
		m.submit(c)
	}
	if len(fits) > 1 || len(fits) == 0 && k == tools && rules.MayBeShortened(name) {
		h.find(c, func() *member { return h.listedBy(k, name) }, []*kind{k}, deliver)
	} else {
		deliver(h.listedBy(k, name))
	}
}

func (h *hub) routeByURI(c *call, uri string) {
	c.uri = uri
	owner := func() *member {
		for _, m := range h.members {
			if c.Method == "resources/unsubscribe" && m.subscriptions[uri] != nil {
				return m
			}
		}
		// A list that is still to be fetched may decide.
		if slices.ContainsFunc(h.members, func(m *member) bool {
			return m.ready && m.hasCapability("resources") && !m.lists[resources].current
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
		m.submit(c)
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
		c.Text = m.toServerTask(c.Text, "params", "taskId")
		m.submit(c)
	})
}

// find calls then with the server that owner names. If it names none, the lists are
// fetched first, and then may still get nil.
func (h *hub) find(c *call, owner func() *member, lists []*kind, then func(*member)) {
	if m := owner(); m != nil {
		then(m)
		return
	}
	go h.locked(func() {
		if h.refresh(lists...); c.open() {
			then(owner())
		}
	})
}
