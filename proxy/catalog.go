package proxy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	shellTool   = "execute_command"
	clashPrefix = "sinkguard_"
	maxListings = 256 // unfinished listings remembered
)

// A catalog decides the names under which added tools stand beside the
// upstream's, for lists and for calls alike.
type catalog struct {
	added    map[string][]byte // definitions, by their own name
	replaces map[string]string // an upstream tool, and the added tool that answers it
	// replacesOnly lets the added tools stand only in place of tools that the
	// upstream has, and not under their own names.
	replacesOnly bool

	mu       sync.Mutex
	taken    nameSet            // the upstream's names that clash, as last listed
	current  bool               // taken is from a whole list, and no change was announced since
	listings map[string]nameSet // clashes on the pages so far, by the next page's cursor
	toolless bool               // the upstream declared no tools capability
}

type nameSet map[string]bool

func newCatalog(tools *server.MCPServer, replaces []string) (*catalog, error) {
	c := &catalog{added: map[string][]byte{}, replaces: map[string]string{}, listings: map[string]nameSet{}}
	for name, tool := range tools.ListTools() {
		definition, err := json.Marshal(tool.Tool)
		if err != nil {
			return nil, fmt.Errorf("proxy: tool %q: %w", name, err)
		}
		c.added[name] = definition
	}
	for _, name := range replaces {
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

// owner reports whether a candidate name belongs to the upstream, and whether
// the call can be routed without asking the upstream.
func (c *catalog) owner(name string) (upstream, certain bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.replaces[name] != "" {
		return false, !c.replacesOnly || c.current
	}
	return c.taken[name], c.current
}

// lacks reports whether an upstream that is one of several is known to have no
// tool for a candidate name to replace.
func (c *catalog) lacks(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replacesOnly && (c.toolless || c.taken != nil) && !c.taken[name]
}

// expire notes that the upstream's tools have changed.
func (c *catalog) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = false
	clear(c.listings)
}

// declare adds the tools capability to the result of a handshake that lacks it.
func (c *catalog) declare(result []byte) (declared []byte, changed bool) {
	if !jsonrpc.IsObject(result) {
		return nil, false
	}
	capabilities := jsonrpc.Get(result, "capabilities")
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.toolless = !jsonrpc.IsObject(jsonrpc.Get(capabilities, "tools")); !c.toolless {
		return nil, false
	}
	return jsonrpc.Set(result, "capabilities", jsonrpc.Set(capabilities, "tools", []byte("{}"))), true
}

// meansNoTools reports whether an error from tools/list says only that the
// upstream has none.
func (c *catalog) meansNoTools(failure []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.toolless || string(jsonrpc.Get(failure, "code")) == strconv.Itoa(mcp.METHOD_NOT_FOUND)
}

// extend learns from the page of the upstream's list that answers cursor, and
// returns the page for the client. Added tools go on the last page, since only
// then are all clashes known.
func (c *catalog) extend(cursor string, page []byte) (extended []byte, changed bool) {
	tools, _ := jsonrpc.Elements(jsonrpc.Get(page, "tools"))
	clashes := nameSet{}
	for i, tool := range tools {
		name := jsonrpc.Text(jsonrpc.Get(tool, "name"))
		if replacement := c.replaces[name]; replacement != "" {
			tools[i], changed = c.definition(replacement, name), true
		}
		if c.candidate(name) != "" {
			clashes[name] = true
		}
	}

	next := nextCursor(page)
	c.record(cursor, next, clashes)
	if next == "" && !c.replacesOnly {
		for _, tool := range slices.Sorted(maps.Keys(c.added)) {
			if name := c.freeName(tool, clashes); name != "" {
				tools, changed = append(tools, c.definition(tool, name)), true
			}
		}
	}
	if !changed {
		return nil, false
	}
	return jsonrpc.Set(page, "tools", jsonrpc.Array(tools...)), true
}

// record adds to clashes those of the earlier pages, and remembers them.
func (c *catalog) record(cursor, next string, clashes nameSet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier, fromStart := c.listings[cursor]
	if fromStart = fromStart || cursor == ""; !fromStart {
		earlier = c.taken // the best there is for pages that never passed here
	}
	maps.Copy(clashes, earlier)
	switch {
	case !fromStart:
		c.taken = maps.Clone(clashes)
	case next == "":
		c.taken, c.current = maps.Clone(clashes), true
	default:
		if len(c.listings) >= maxListings {
			clear(c.listings)
		}
		c.listings[next] = clashes
	}
}

// freeName returns the name to list an added tool under, or "" if it is already
// listed in place of its namesake.
func (c *catalog) freeName(tool string, clashes nameSet) string {
	name := tool
	for ; clashes[name]; name = clashPrefix + name {
		if c.replaces[name] == tool {
			return ""
		}
	}
	return name
}

func (c *catalog) definition(tool, name string) []byte {
	return jsonrpc.Set(c.added[tool], "name", jsonrpc.Quote(name))
}

func nextCursor(page []byte) string { return jsonrpc.Text(jsonrpc.Get(page, "nextCursor")) }
