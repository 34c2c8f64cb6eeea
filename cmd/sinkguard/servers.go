package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sinkguard/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/merge"
	"github.com/sinkguard/sinkguard/internal/nearest"
	"github.com/sinkguard/sinkguard/internal/serverlist"
	"github.com/sinkguard/sinkguard/internal/unmatched"
	"github.com/sinkguard/sinkguard/internal/wire"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

// mergedServers returns the servers of --servers, and completes cfg for the tools
// that the proxy adds to theirs.
func (a *app) mergedServers(cfg *proxy.Config, file *config.File, flags proxyFlags) ([]proxy.Server, error) {
	entries, err := serverlist.Read(flags.servers, func(warning string) { a.log.Warn(warning) })
	if err != nil {
		return nil, usageError{err}
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	if err := merge.CheckNames(names); err != nil {
		return nil, usagef("%s: %w", flags.servers, err)
	}
	a.warnOfMisspelledSections(file, names)

	var servers []proxy.Server
	onTools := a.ruleChecker(file, len(entries))
	for _, entry := range entries {
		prefixed := *file
		prefixed.Guard.ToolPrefix = merge.Prefix(entry.Name)
		guard, err := prefixed.NewGuard(entry.Name)
		if err != nil {
			return nil, usageError{err}
		}
		settings := file.ProxyFor(entry.Name)
		servers = append(servers, proxy.Server{
			Name: entry.Name, Command: entry.Cmd, Guard: guard,
			Replaces: settings.ShellReplaces, Filter: proxy.Filter(settings.Tools), OnTools: onTools(entry.Name),
		})
	}

	cfg.Name = cmp.Or(flags.name, "sinkguard")
	if flags.withShell {
		cfg.Filter = proxy.Filter(file.ProxyFor(flags.name).Tools)
	}
	// Of a call to our own tools, a guard checks only that it can be read.
	cfg.Guard, err = sink.New(sink.Config{Mode: sink.Deny})
	return servers, err
}

// warnOfMisspelledSections names the sections that no server selects but one nearly
// does. Others may be there for other proxies.
func (a *app) warnOfMisspelledSections(file *config.File, names []string) {
	for _, section := range slices.Sorted(maps.Keys(file.Servers)) {
		name, near := nearest.Name(section, names)
		if _, hasOwn := file.Servers[name]; near && !hasOwn && !slices.Contains(names, section) {
			a.log.Warn(fmt.Sprintf("%s: the section for %q applies to no server here; did you mean %q?", file.Path, section, name))
		}
	}
}

// ruleChecker returns the OnTools for each of count servers. A server's section is
// compared with its own tools, and the top level with those of all, once all have listed.
func (a *app) ruleChecker(file *config.File, count int) func(server string) func(definitions [][]byte) {
	sections := *file
	sections.Guard, sections.Proxy = sink.Config{}, config.Proxy{}
	top := unmatched.New(file, "")
	var mu sync.Mutex
	listed := map[string][][]byte{}

	return func(server string) func([][]byte) {
		own := unmatched.New(&sections, server)
		return func(definitions [][]byte) {
			for _, d := range definitions {
				definitions = append(definitions, wire.Set(d, "name", wire.Quote(merge.Prefix(server)+wire.Text(wire.Get(d, "name")))))
			}
			for _, warning := range own.Check(definitions) {
				a.log.Warn(fmt.Sprintf("server %q: %s", server, warning))
			}
			mu.Lock()
			defer mu.Unlock()
			if listed[server] = definitions; len(listed) == count {
				for _, warning := range top.Check(slices.Concat(slices.Collect(maps.Values(listed))...)) {
					a.log.Warn(warning)
				}
			}
		}
	}
}
