package main

import (
	"cmp"
	"slices"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/serverlist"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/rules"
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
	if err := rules.CheckServerNames(names); err != nil {
		return nil, usagef("%s: %w", flags.servers, err)
	}
	a.warn(lint.MisspelledSections(file, names)...)

	var servers []proxy.Server
	names = slices.DeleteFunc(names, func(name string) bool { return file.Servers[name].Err() != nil })
	if len(names) == 0 {
		return nil, usageError{file.Err()}
	}
	checker := lint.NewMerged(file, names)
	for _, entry := range entries {
		if !slices.Contains(names, entry.Name) {
			continue // its section is broken, as loading has warned
		}
		guard, err := serverGuard(file, entry.Name, rules.ToolPrefix(entry.Name), entry.Cmd().Args)
		if err != nil {
			return nil, usageError{err}
		}
		settings := file.ProxyFor(entry.Name)
		servers = append(servers, proxy.Server{
			Name: entry.Name, Command: entry.Cmd, Guard: guard,
			Replaces: settings.ShellReplaces, Filter: proxy.Filter(settings.Tools),
			OnTools: func(definitions [][]byte) { a.warn(checker.Check(entry.Name, definitions)...) },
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

// serverGuard builds the guard of the named server, which argv starts. prefix is what goes before its tools' names.
func serverGuard(file *config.File, name, prefix string, argv []string) (*sink.Guard, error) {
	own := *file
	own.Guard.ToolPrefix = prefix
	if len(own.Guard.Shells) == 0 && upstream.Elsewhere(argv) != "" {
		own.Guard.Shells = []sink.Shell{sink.POSIXShell} // this platform's is not the server's
	}
	return own.NewGuard(name)
}
