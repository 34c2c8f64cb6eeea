package lint

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/sink"
)

// Merged is a [Checker] for several servers that are served as one. It is safe for
// concurrent use.
type Merged struct {
	top *Checker
	own map[string]*Checker // by server

	mu     sync.Mutex
	listed map[string][][]byte // by server
}

// NewMerged returns a checker of the rules that file has for the named servers.
func NewMerged(file *config.File, servers []string) *Merged {
	sections := *file
	sections.Guard, sections.Proxy = sink.Config{}, config.Proxy{}
	m := &Merged{top: New(file, ""), own: map[string]*Checker{}, listed: map[string][][]byte{}}
	for _, server := range servers {
		m.own[server] = New(&sections, server)
	}
	return m
}

// Check compares a server's section with its tools, under their own and their
// prefixed names. Once every server has listed, it compares the top level with the
// tools of all.
func (m *Merged) Check(server string, definitions [][]byte) (warnings []string) {
	all := slices.Clone(definitions)
	for _, d := range definitions {
		all = append(all, jsonrpc.Set(d, "name",
			jsonrpc.Quote(rules.ToolPrefix(server)+jsonrpc.Text(jsonrpc.Get(d, "name")))))
	}
	for _, warning := range m.own[server].Check(all) {
		warnings = append(warnings, fmt.Sprintf("server %q: %s", server, warning))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listed[server] = all; len(m.listed) == len(m.own) {
		warnings = append(warnings, m.top.Check(slices.Concat(slices.Collect(maps.Values(m.listed))...))...)
	}
	return warnings
}
