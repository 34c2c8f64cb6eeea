package proxy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/toolglob"
	"github.com/sinkguard/sinkguard/internal/wire"
)

// A Filter chooses tools by name or glob. One that it leaves out is not listed,
// and a call to it is refused whatever the guard's mode. The zero value leaves out
// none.
type Filter struct {
	// Allow, unless empty, leaves out the tools that it does not match.
	Allow []string
	// Deny leaves out those that it matches, allowed or not. It ignores case and
	// surrounding space, as some servers do.
	Deny []string
}

// Offers reports whether f admits the tool that goes by these names.
func (f Filter) Offers(names ...string) bool {
	allowed := len(f.Allow) == 0
	for _, name := range names {
		loose := strings.ToLower(strings.TrimSpace(name))
		if slices.ContainsFunc(f.Deny, func(glob string) bool {
			return toolglob.Match(glob, name) || toolglob.Match(strings.ToLower(glob), loose)
		}) {
			return false
		}
		allowed = allowed || slices.ContainsFunc(f.Allow, func(glob string) bool { return toolglob.Match(glob, name) })
	}
	return allowed
}

func (f Filter) empty() bool { return len(f.Allow)+len(f.Deny) == 0 }

func (f Filter) validate() error {
	for _, glob := range slices.Concat(f.Allow, f.Deny) {
		if err := toolglob.Check(glob); err != nil {
			return fmt.Errorf("proxy: Filter has %q: %w", glob, err)
		}
	}
	return nil
}

// offers puts a tool to the filter under each name that leads to it.
func (r *relay) offers(tool string) bool {
	if r.filter.empty() {
		return true
	}
	names := []string{tool, r.prefix + tool}
	if r.catalog != nil && r.catalog.replaces[tool] == "" {
		if added := r.catalog.candidate(tool); added != "" && added != tool {
			names = append(names, added, clashPrefix+added)
		}
	}
	return r.filter.Offers(names...)
}

// filterList returns a response without the tools that are left out, if it lists any.
func (r *relay) filterList(response []byte) (filtered []byte, changed bool) {
	if r.filter.empty() {
		return nil, false
	}
	tools, _ := wire.Elements(wire.Get(response, "result", "tools"))
	listed := len(tools)
	tools = slices.DeleteFunc(tools, func(tool []byte) bool { return !r.offers(wire.Text(wire.Get(tool, "name"))) })
	if len(tools) == listed {
		return nil, false
	}
	return wire.SetPath(response, wire.Array(tools...), "result", "tools"), true
}
