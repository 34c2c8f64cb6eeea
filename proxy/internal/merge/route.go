package merge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/text"
)

var logLevels = strings.Fields("debug info notice warning error critical alert emergency")

// serve answers a request, or sends it to the server that it is for.
func (h *hub) serve(c *call) {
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
	listed := slices.IndexFunc(kinds, func(k *kind) bool { return k.method == c.Method })
	switch s := subjectOf(c); {
	case s.kind != nil:
		h.route(c, s)
	case listed >= 0:
		h.list(c, kinds[listed])
	case c.Method == "logging/setLevel":
		h.setLevel(c)
	default:
		c.fail(mcp.METHOD_NOT_FOUND, "sinkguard cannot tell which server %.100q is for", c.Method)
	}
}

func (h *hub) setLevel(c *call) {
	if !slices.Contains(logLevels, jsonrpc.Text(jsonrpc.Get(c.Params, "level"))) {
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

// A subject is the tool, prompt, resource or task that a request is about.
type subject struct {
	kind *kind    // nil if there is none
	key  string   // as the client knows it
	path []string // where the request's parameters have the key
}

func subjectOf(c *call) subject {
	at := func(k *kind, path ...string) subject {
		return subject{k, jsonrpc.Text(jsonrpc.Get(c.Params, path...)), path}
	}
	switch c.Method {
	case jsonrpc.MethodCall:
		return at(tools, "name")
	case "prompts/get":
		return at(prompts, "name")
	case "resources/read", "resources/subscribe", methodUnsubscribe:
		return at(resources, "uri")
	case "tasks/get", "tasks/result", "tasks/cancel":
		return at(tasks, "taskId")
	case "completion/complete":
		if jsonrpc.Text(jsonrpc.Get(c.Params, "ref", "type")) == "ref/prompt" {
			return at(prompts, "ref", "name")
		}
		return at(resources, "ref", "uri")
	}
	return subject{}
}

// route sends c to the owner of its subject. If the lists that are known leave that in doubt, it fetches them first.
func (h *hub) route(c *call, s subject) {
	if m, certain := h.owner(c, s); certain {
		h.deliver(c, s, m)
		return
	}
	lists := []*kind{s.kind}
	if s.kind == resources {
		lists = append(lists, templates)
	}
	go h.locked(func() {
		h.refresh(lists...)
		if m, _ := h.owner(c, s); c.open() {
			h.deliver(c, s, m)
		}
	})
}

// deliver gives c to m, with the key under which that knows the subject. If m is nil, c fails.
func (h *hub) deliver(c *call, s subject, m *member) {
	switch {
	case m == nil && s.kind == resources:
		c.fail(mcp.RESOURCE_NOT_FOUND, "no server has the resource %.200q", s.key)
	case m == nil && s.kind == tasks:
		c.fail(mcp.INVALID_PARAMS, "no server has the task %.200q", s.key)
	case m == nil:
		c.fail(mcp.INVALID_PARAMS, "unknown name %.200q; use one from %s, which has the form server__name",
			s.key, s.kind.method)
	case s.kind == resources:
		c.uri = s.key
		m.submit(c)
	case s.kind == tasks:
		c.Text = m.toServerTask(c.Text, "params", "taskId")
		m.submit(c)
	default:
		c.Call.Tool = cmp.Or(m.lists[s.kind].ownKeys[s.key], strings.TrimPrefix(s.key, m.prefix))
		c.Text = jsonrpc.Set(c.Text, "params", jsonrpc.SetPath(c.Params, jsonrpc.Quote(c.Call.Tool), s.path...))
		m.submit(c)
	}
}

// owner returns the server that a subject belongs to, or nil, and whether new lists would make no difference.
func (h *hub) owner(c *call, s subject) (m *member, certain bool) {
	for _, m := range h.members {
		if c.Method == methodUnsubscribe && m.subscriptions[s.key] != nil {
			return m, true
		}
	}
	switch m := h.listedBy(s.kind, s.key); {
	case s.kind == tasks:
		t, known := h.tasks.Get(s.key)
		return t.member, known
	case m != nil:
		return m, true
	case s.kind == resources:
		return h.resourceOwner(s.key)
	}

	// Lists matter only where several prefixes fit, as a__ and a__b__ do a__b__c, and for a name that was shortened.
	fits := h.membersWhere(func(m *member) bool {
		if m.Plain != nil {
			return s.kind == tools && slices.Contains(m.Plain, s.key)
		}
		return strings.HasPrefix(s.key, m.prefix)
	})
	if len(fits) == 0 {
		return nil, s.kind != tools || !rules.MayBeShortened(s.key)
	}
	return slices.MaxFunc(fits, func(a, b *member) int { return len(a.prefix) - len(b.prefix) }), len(fits) == 1
}

// resourceOwner is owner for a URI that no server lists. It goes to the server with the closest template, or
// else the last to link to it. The link also decides between templates that are equally close.
func (h *hub) resourceOwner(uri string) (owner *member, certain bool) {
	linker, _ := h.linked.Get(uri)
	owner, closest := linker, -1
	for _, m := range h.members {
		for _, template := range m.lists[templates].entries {
			if n := templateMatch(template.key, uri); n > closest || n == closest && m == linker {
				owner, closest = m, n
			}
		}
	}
	able := h.membersWhere(func(m *member) bool { return m.hasCapability("resources") })
	if owner = cmp.Or(h.listedBy(templates, uri), owner); owner != nil {
		return owner, !slices.ContainsFunc(able, func(m *member) bool { return m.ready && !m.lists[resources].current })
	}

	// Failing that, it goes to the only server that has resources, or the only one that lists any of
	// its scheme. Asking each in turn would show them another's URIs.
	if len(able) > 1 {
		scheme, _, _ := strings.Cut(uri, ":")
		able = slices.DeleteFunc(able, func(m *member) bool {
			return !slices.ContainsFunc(slices.Concat(m.lists[resources].entries, m.lists[templates].entries),
				func(e entry) bool { return strings.HasPrefix(e.key, scheme+":") })
		})
	}
	if len(able) != 1 {
		return nil, false
	}
	return able[0], false
}

var expression = text.LazyRegexp(`\{[^{}]*\}`)

// templateMatch returns how many bytes of uri a template spells out, or -1 if it does not
// match. An expression matches any text, since servers are laxer than RFC 6570.
func templateMatch(template, uri string) int {
	literals := expression().Split(template, -1)
	rest, ok := strings.CutPrefix(uri, literals[0])
	if !ok || len(literals) == 1 {
		return -1
	}
	if rest, ok = strings.CutSuffix(rest, literals[len(literals)-1]); !ok {
		return -1
	}
	for _, literal := range literals[1 : len(literals)-1] {
		if _, rest, ok = strings.Cut(rest, literal); !ok {
			return -1
		}
	}
	return len(strings.Join(literals, ""))
}
