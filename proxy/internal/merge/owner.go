package merge

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/text"
)

// maxRememberedKey keeps data: URIs and their like out of memory.
const maxRememberedKey = 4 << 10

// rememberLinks notes the resources that a result names, since no list need have them, and
// whether it starts a task.
func (m *member) rememberLinks(result []byte) {
	m.hasTasks = m.hasTasks || jsonrpc.Get(result, "task", "taskId") != nil
	blocks, _ := jsonrpc.Elements(jsonrpc.Get(result, "content"))
	messages, _ := jsonrpc.Elements(jsonrpc.Get(result, "messages"))
	for _, message := range messages {
		blocks = append(blocks, jsonrpc.Get(message, "content"))
	}
	for _, block := range blocks {
		for _, uri := range [][]byte{jsonrpc.Get(block, "uri"), jsonrpc.Get(block, "resource", "uri")} {
			if uri != nil && len(uri) <= maxRememberedKey && m.hasCapability("resources") {
				m.hub.linked.Add(jsonrpc.Text(uri), m)
			}
		}
	}
}

// resourceOwner returns the server that lists uri, or else the one with the closest
// template, or else the last to link to it, or nil. The link also decides between
// templates that are equally close.
func (h *hub) resourceOwner(uri string) *member {
	for _, k := range []*kind{resources, templates} {
		if m := h.listedBy(k, uri); m != nil {
			return m
		}
	}
	linker, _ := h.linked.Get(uri)
	owner, closest := linker, -1
	for _, m := range h.members {
		for _, template := range m.lists[templates].entries {
			if n := templateMatch(template.key, uri); n > closest || n == closest && m == linker {
				owner, closest = m, n
			}
		}
	}
	return owner
}

// likelyOwner returns the only server that has resources, or else the only one that
// lists any of uri's scheme. Asking each in turn would show them another's URIs.
func (h *hub) likelyOwner(uri string) *member {
	able := slices.DeleteFunc(slices.Clone(h.members), func(m *member) bool { return !m.hasCapability("resources") })
	if len(able) > 1 {
		scheme, _, _ := strings.Cut(uri, ":")
		able = slices.DeleteFunc(able, func(m *member) bool {
			return !slices.ContainsFunc(slices.Concat(m.lists[resources].entries, m.lists[templates].entries),
				func(e entry) bool { return strings.HasPrefix(e.key, scheme+":") })
		})
	}
	if len(able) != 1 {
		return nil
	}
	return able[0]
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
