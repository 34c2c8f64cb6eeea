package proxy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

// A Filter chooses tools by name or glob. One that it leaves out is not listed,
// and a call to it is refused whatever the guard's mode. The zero value leaves out
// none.
type Filter struct {
	// Allow, unless empty, leaves out the tools that it does not match.
	Allow []string `yaml:"allow"`
	// Deny leaves out those that it matches, allowed or not. It ignores case and
	// surrounding space, as some servers do.
	Deny []string `yaml:"deny"`
}

// Admits reports whether f lets a server's tool through.
func (f Filter) Admits(tool string) bool { return f.admits("", tool) }

// admits reports whether f admits the tool that goes by these names, with or
// without prefix.
func (f Filter) admits(prefix string, names ...string) bool {
	matches := func(globs []string, name string, fold func(string) string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool {
			return rules.MatchTool(fold(glob), fold(name)) || rules.MatchTool(fold(glob), fold(prefix+name)) ||
				prefix != "" && glob == rules.ListedName(prefix, name)
		})
	}
	exact := func(s string) string { return s }
	allowed := len(f.Allow) == 0
	for _, name := range names {
		if matches(f.Deny, name, exact) || matches(f.Deny, strings.TrimSpace(name), strings.ToLower) {
			return false
		}
		allowed = allowed || matches(f.Allow, name, exact)
	}
	return allowed
}

func (f Filter) empty() bool { return len(f.Allow)+len(f.Deny) == 0 }

func (f Filter) validate() error {
	for _, glob := range slices.Concat(f.Allow, f.Deny) {
		if err := rules.CheckToolGlob(glob); err != nil {
			return fmt.Errorf("proxy: Filter has %q: %w", glob, err)
		}
	}
	return nil
}

// isOffered puts a tool to the filter under each name that leads to it.
func (r *relay) isOffered(tool string) bool {
	if r.rules().Filter.empty() {
		return true
	}
	names := []string{tool}
	if added := r.catalog.candidate(tool); added != "" && added != tool && r.catalog.replaces[tool] == "" {
		names = append(names, added, clashPrefix+added)
	}
	return r.rules().Filter.admits(r.prefix, names...)
}

// warnOfUnlisted names the added tools that Allow leaves out by not naming them,
// since its author was probably thinking of the upstream's.
func (r *relay) warnOfUnlisted() {
	allow, deny := Filter{Allow: r.rules().Filter.Allow}, Filter{Deny: r.rules().Filter.Deny}
	unlisted := slices.DeleteFunc(slices.Sorted(maps.Keys(r.catalog.added)), func(tool string) bool {
		return allow.admits("", tool, clashPrefix+tool) || !deny.admits("", tool)
	})
	if len(unlisted) > 0 {
		r.Log.Warn("proxy.tools.allow leaves out tools that the proxy adds: " + strings.Join(unlisted, ", ") +
			". Add them to allow to offer them, or to deny to silence this")
	}
}

// filterList returns a response without the tools that are left out, if it lists any.
func (r *relay) filterList(response []byte) []byte {
	if r.rules().Filter.empty() {
		return response
	}
	tools := toolsOf(jsonrpc.Get(response, "result"))
	offered := slices.DeleteFunc(tools, func(tool []byte) bool { return !r.isOffered(nameOf(tool)) })
	if len(offered) == len(tools) {
		return response
	}
	return jsonrpc.SetPath(response, jsonrpc.Array(offered...), "result", "tools")
}
