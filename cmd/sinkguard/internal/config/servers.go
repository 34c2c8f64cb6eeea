package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/sink"
)

// check tries the rules for each server, and notes in its section a fault that is that section's alone.
func (f *File) check() error {
	if err := f.checkProxy("proxy", f.Proxy); err != nil {
		return err
	}
	names := f.serverNames()
	if len(names) == 0 { // with sections, the top level may be only a base that each of them completes
		names = []string{""}
	}
	for _, name := range names {
		section := f.Servers[name]
		_, err := f.NewGuard(name)
		err = cmp.Or(err, f.checkProxy("servers."+name+".proxy", section.Proxy))
		warnings, _ := f.checkExplicitFalse(name)
		if err != nil {
			bad, ok := errors.AsType[*Error](err)
			if name == "" || ok && section.fault == nil && !strings.HasPrefix(bad.Key, "servers.") {
				return err
			}
			section.fault = err
			f.Servers[name] = section
			warnings = append(warnings, fmt.Sprintf("the server %q cannot start: %v", name, err))
		}
		f.Warnings = append(f.Warnings, warnings...)
	}
	f.Warnings = slices.Compact(slices.Sorted(slices.Values(f.Warnings))) // each server repeats the top level's
	return nil
}

// Err returns the first fault in any server's section. [Load] lets those pass, since each stops only
// its own server, at [File.NewGuard].
func (f *File) Err() error {
	for _, name := range f.serverNames() {
		if err := f.Servers[name].fault; err != nil {
			return err
		}
	}
	return nil
}

// NewGuard builds the guard for the named server: the top-level rules, and that
// server's section if it has one.
func (f *File) NewGuard(server string) (*sink.Guard, error) {
	c, section := f.Guard, f.Servers[server]
	if section.fault != nil {
		return nil, section.fault
	}
	if len(f.Servers) > 0 {
		c.Server = &section.Guard
	}
	// Top-level command rules may be there for other servers alone, such as one whose section is broken.
	mayJudge := func(name string) bool { return JudgesCommands(f.Servers[name].Guard) || f.Servers[name].fault != nil }
	if !JudgesCommands(c) && !mayJudge(server) && slices.ContainsFunc(f.serverNames(), mayJudge) {
		c.Commands = nil
	}
	guard, err := sink.New(c)
	if bad, ok := errors.AsType[*sink.ConfigError](err); ok {
		path := append([]string{"guard"}, bad.Path...)
		if bad.InServer {
			path = append([]string{"servers", server}, path...)
		}
		return nil, f.ErrorAt(strings.Join(path, "."), errors.New(bad.Problem))
	}
	_, screensNothing := f.checkExplicitFalse(server)
	return guard, cmp.Or(err, screensNothing)
}

// WatchMode returns the mode of --watch for the named server. Unlike the guard's,
// it is deny unless the file says otherwise.
func (f *File) WatchMode(server string) sink.Mode {
	return cmp.Or(f.Servers[server].Guard.Mode, f.Guard.Mode, sink.Deny)
}

// JudgesCommands reports whether c takes some argument for a command line.
func JudgesCommands(c sink.Config) bool {
	for _, rules := range c.Tools {
		if len(rules.CommandArgs) > 0 {
			return true
		}
	}
	return len(c.CommandArgs) > 0 || slices.ContainsFunc(c.Presets, func(name string) bool {
		p, err := preset.Lookup(name)
		return err == nil && p.JudgesCommands()
	})
}

// ProxyFor returns the proxy settings for the named server. A key in its section
// replaces the same key at the top level, except that both deny lists hold.
func (f *File) ProxyFor(server string) Proxy {
	p, own := f.Proxy, f.Servers[server].Proxy
	if own.ShellReplaces != nil {
		p.ShellReplaces = own.ShellReplaces
	}
	if own.Tools.Allow != nil {
		p.Tools.Allow = own.Tools.Allow
	}
	p.WatchWith = cmp.Or(own.WatchWith, p.WatchWith)
	p.Tools.Deny = slices.Concat(p.Tools.Deny, own.Tools.Deny)
	p.Confine.Read = slices.Concat(p.Confine.Read, own.Confine.Read)
	p.Confine.Write = slices.Concat(p.Confine.Write, own.Confine.Write)
	p.Confine.Hosts = slices.Concat(p.Confine.Hosts, own.Confine.Hosts)
	p.Confine.Ports = slices.Concat(p.Confine.Ports, own.Confine.Ports)
	return p
}

func (f *File) checkProxy(section string, p Proxy) error {
	if err := hook.CheckSource(p.WatchWith); err != nil {
		return f.ErrorAt(section+".watch_with", err)
	}
	return cmp.Or(
		checkEach(f, section+".tools.allow", p.Tools.Allow, rules.CheckToolGlob),
		checkEach(f, section+".tools.deny", p.Tools.Deny, rules.CheckToolGlob),
		checkEach(f, section+".confine.read", p.Confine.Read, checkFullPath),
		checkEach(f, section+".confine.write", p.Confine.Write, checkFullPath),
		checkEach(f, section+".confine.hosts", p.Confine.Hosts, hostfilter.CheckHost),
		checkEach(f, section+".confine.ports", p.Confine.Ports, hostfilter.CheckPort))
}

func checkEach[T any](f *File, key string, items []T, check func(T) error) error {
	for i, item := range items {
		if err := check(item); err != nil {
			return f.ErrorAt(fmt.Sprintf("%s[%d]", key, i), err)
		}
	}
	return nil
}

func checkFullPath(path string) error {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "/") || strings.HasPrefix(path+"/", "~/") {
		return nil
	}
	return errors.New(`write the full path, or start it with "~/": a client may start the server in any directory`)
}

// checkExplicitFalse settles what "screen_all_str_args: false" means for the named server. A sink.Config cannot tell
// it from silence, and with no rule screens everything. It is an error if it leaves no rule, and gets a warning
// where a wider true overrules it.
func (f *File) checkExplicitFalse(server string) (warnings []string, err error) {
	var firstFalse string
	var underAll, hasRule bool
	add := func(path string, screensAll bool, names int) {
		hasRule = hasRule || screensAll || names > 0
		key := path + ".screen_all_str_args"
		if screensAll || f.lines[key] == 0 {
			return
		}
		firstFalse = cmp.Or(firstFalse, key)
		if underAll {
			warnings = append(warnings, f.ErrorAt(key, errors.New(
				"false does not undo the wider true; list the arguments to leave alone in free_text_args")).Error())
		}
	}
	for i, c := range []sink.Config{f.Guard, f.Servers[server].Guard} {
		path := []string{"guard", "servers." + server + ".guard"}[i]
		add(path, c.ScreenAllStrArgs, len(c.ShellArgs)+len(c.InstallerArgs)+len(c.DispatchArgs)+len(c.CommandArgs)+
			len(c.QuotedArgs)+len(c.NoOptionArgs)+len(c.Presets))
		underAll = underAll || c.ScreenAllStrArgs
		for _, tool := range slices.Sorted(maps.Keys(c.Tools)) {
			r := c.Tools[tool]
			add(path+".tools."+tool, r.ScreenAllStrArgs, len(r.ShellArgs)+len(r.InstallerArgs)+len(r.DispatchArgs)+
				len(r.CommandArgs)+len(r.QuotedArgs)+len(r.NoOptionArgs))
		}
	}
	if firstFalse == "" || hasRule {
		return warnings, nil
	}
	return nil, f.ErrorAt(firstFalse, errors.New("the guard would screen nothing; "+
		"name arguments in shell_args, installer_args or dispatch_args, or set this to true"))
}

func (f *File) serverNames() []string { return slices.Sorted(maps.Keys(f.Servers)) }
