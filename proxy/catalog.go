package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	methodList        = "tools/list"
	methodListChanged = "notifications/tools/list_changed"

	shellTool   = "execute_command"
	clashPrefix = "sinkguard_"
	maxListSize = 64 << 20
)

// A catalog follows the upstream's list of tools as it passes. It decides the names under which
// added tools stand beside those, for lists and for calls alike, and reports the list to OnTools.
type catalog struct {
	added    map[string][]byte // definitions, by their own name
	replaces map[string]string // an upstream tool, and the added tool that answers it
	// replacesOnly lets the added tools stand only in place of tools that the
	// upstream has, and not under their own names.
	replacesOnly bool
	onTools      func(definitions [][]byte)

	mu       sync.Mutex
	taken    map[string]bool // the candidate names on the last whole list, and on any page since
	listed   bool            // there has been a whole list
	current  bool            // and no change was announced since
	toolless bool            // the upstream declared no tools capability
	listing  listing
	reported chan struct{} // closed when every call of onTools so far has returned
}

// A listing is the start of the list that was last begun.
type listing struct {
	tools [][]byte
	size  int
	next  string // the cursor that continues it
}

func newCatalog(cfg Config) (*catalog, error) {
	c := &catalog{
		added: map[string][]byte{}, replaces: map[string]string{}, replacesOnly: cfg.prefix != "",
		onTools: cfg.OnTools, taken: map[string]bool{}, reported: make(chan struct{}),
	}
	close(c.reported)
	if cfg.Tools == nil {
		return c, nil
	}
	for name, tool := range cfg.Tools.ListTools() {
		definition, err := json.Marshal(tool.Tool)
		if err != nil {
			return nil, fmt.Errorf("proxy: tool %q: %w", name, err)
		}
		c.added[name] = definition
	}
	for _, name := range cfg.Replaces {
		switch {
		case c.added[name] != nil:
			c.replaces[name] = name
		case c.added[shellTool] != nil:
			c.replaces[name] = shellTool
		default:
			return nil, fmt.Errorf("proxy: Replaces names %q, but Tools has neither it nor %s", name, shellTool)
		}
	}
	return c, nil
}

// candidate returns the added tool that name stands for unless the upstream has
// taken it, or "".
func (c *catalog) candidate(name string) string {
	if tool := c.replaces[name]; tool != "" || c.replacesOnly {
		return tool
	}
	for prefixed := true; prefixed; name, prefixed = strings.CutPrefix(name, clashPrefix) {
		if c.added[name] != nil {
			return name
		}
	}
	return ""
}

// An owner is who answers a call to a candidate name.
type owner int

const (
	theProxy owner = iota
	theUpstream
	nobody // an upstream that is one of several has no such tool to replace
)

// owner also reports whether the call can be routed without asking the upstream.
func (c *catalog) owner(name string) (o owner, certain bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	replaced := c.replaces[name] != ""
	switch {
	case c.taken[name] && !replaced:
		return theUpstream, c.current
	case c.replacesOnly && (c.toolless || c.listed) && !c.taken[name]:
		return nobody, c.current
	}
	return theProxy, c.current || replaced && !c.replacesOnly
}

// expire notes that the upstream's tools have changed.
func (c *catalog) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, c.listing = false, listing{}
}

// learn takes in the page of the upstream's list that answers cursor.
func (c *catalog) learn(cursor string, page []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.added) == 0 && (c.onTools == nil || c.current) {
		return
	}
	tools, l := toolsOf(bytes.Clone(page)), &c.listing
	if cursor == "" {
		*l = listing{}
	}
	if cursor == l.next && l.size < maxListSize {
		*l = listing{append(l.tools, tools...), l.size + len(page), nextCursor(page)}
		if l.next == "" {
			tools, *l = l.tools, listing{}
			c.report(tools)
			c.taken, c.listed, c.current = map[string]bool{}, true, true
		}
	}
	for _, tool := range tools {
		if name := nameOf(tool); c.candidate(name) != "" {
			c.taken[name] = true
		}
	}
}

// report hands a new list to onTools, in its turn.
func (c *catalog) report(tools [][]byte) {
	if c.onTools == nil || c.current {
		return
	}
	earlier, done, tools := c.reported, make(chan struct{}), slices.Clone(tools)
	c.reported = done
	go func() {
		defer close(done)
		<-earlier
		c.onTools(tools)
	}()
}

// reports returns a channel that is closed once onTools has had every list so far.
func (c *catalog) reports() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reported
}

// amendHandshake returns the upstream's response to a handshake, with the tools capability if tools are added.
func (c *catalog) amendHandshake(m *jsonrpc.Message) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.added) > 0 && jsonrpc.IsObject(m.Result) {
		if c.toolless = !jsonrpc.IsObject(jsonrpc.Get(m.Result, "capabilities", "tools")); c.toolless {
			return jsonrpc.SetPath(m.Text, []byte("{}"), "result", "capabilities", "tools")
		}
	}
	return m.Text
}

// amendList learns from m, the upstream's response to a tools/list, and returns it with the added tools.
func (c *catalog) amendList(req *request, m *jsonrpc.Message) []byte {
	cursor, response, page := jsonrpc.Text(jsonrpc.Get(req.Params, "cursor")), m.Text, m.Result
	if !jsonrpc.IsObject(page) {
		if len(c.added) == 0 || cursor != "" || !c.meansNoTools(m.Error) {
			return response
		}
		page = []byte(`{"tools":[]}`)
		if req.IsStateless() {
			page = []byte(`{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[]}`)
		}
		response = jsonrpc.Result(req.ID, page)
	}
	c.learn(cursor, page)
	if len(c.added) == 0 {
		return response
	}

	tools, changed := toolsOf(page), false
	for i, tool := range tools {
		if name := nameOf(tool); c.replaces[name] != "" {
			tools[i], changed = c.definition(c.replaces[name], name), true
		}
	}
	if nextCursor(page) == "" && !c.replacesOnly { // only on the last page are all clashes known
		for _, tool := range slices.Sorted(maps.Keys(c.added)) {
			if name := c.freeName(tool); name != "" {
				tools, changed = append(tools, c.definition(tool, name)), true
			}
		}
	}
	if !changed {
		return response
	}
	return jsonrpc.SetPath(response, jsonrpc.Array(tools...), "result", "tools")
}

// meansNoTools reports whether an error from tools/list says only that the upstream has none.
func (c *catalog) meansNoTools(failure []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.toolless || string(jsonrpc.Get(failure, "code")) == strconv.Itoa(mcp.METHOD_NOT_FOUND)
}

// freeName returns the name to list an added tool under, or "" if it is already
// listed in place of its namesake.
func (c *catalog) freeName(tool string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := tool
	for ; c.taken[name]; name = clashPrefix + name {
		if c.replaces[name] == tool {
			return ""
		}
	}
	return name
}

func (c *catalog) definition(tool, name string) []byte {
	return jsonrpc.Set(c.added[tool], "name", jsonrpc.Quote(name))
}

func toolsOf(page []byte) [][]byte {
	tools, _ := jsonrpc.Elements(jsonrpc.Get(page, "tools"))
	return tools
}

func nameOf(tool []byte) string { return jsonrpc.Text(jsonrpc.Get(tool, "name")) }

func nextCursor(page []byte) string { return jsonrpc.Text(jsonrpc.Get(page, "nextCursor")) }
