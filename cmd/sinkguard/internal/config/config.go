// Package config reads sinkguard's configuration file.
//
// Reading is strict: what a file cannot mean is an [*Error] with its line and the
// likely fix. To add a key, add a field with a yaml tag; the checks follow from
// the field's type.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

// currentVersion is the one format version that Load reads.
const currentVersion = 1

// File is a loaded configuration.
type File struct {
	Version  int               `yaml:"version"`
	StateDir string            `yaml:"state_dir"` // absolute once loaded; it may not exist yet
	Audit    Audit             `yaml:"audit"`
	Guard    sink.Config       `yaml:"guard"`
	Shell    Shell             `yaml:"shell"`
	Proxy    Proxy             `yaml:"proxy"`
	Servers  map[string]Server `yaml:"servers"`

	// Path is the absolute path of the file, or "" if there was none.
	Path string `yaml:"-"`
	// Warnings are for the user, about things that do not stop start-up.
	Warnings []string `yaml:"-"`

	lines map[string]int // by key path
	tree  *yaml.Node
}

// Audit is the audit section.
type Audit struct {
	MaxSize size `yaml:"max_size"` // 0 if not set
}

// Proxy is the proxy section.
type Proxy struct {
	// ShellReplaces names the upstream tools that the executor answers instead.
	ShellReplaces []string `yaml:"shell_replaces"`
	Tools         Tools    `yaml:"tools"`
	// WatchWith is the source of what --watch sees.
	WatchWith string `yaml:"watch_with"`
	// Confine is what a server started with --confine may reach.
	Confine proxy.Confinement `yaml:"confine"`
}

// Tools is the filter on the tools that the proxy offers.
type Tools struct {
	Allow []string `yaml:"allow"`
	Deny  []string `yaml:"deny"`
}

// Server is the section for one server.
type Server struct {
	Guard sink.Config `yaml:"guard"`
	Proxy Proxy       `yaml:"proxy"`

	fault error // why the section cannot be used
}

// UnmarshalYAML keeps an error to itself, so that a typo stops only this server.
func (s *Server) UnmarshalYAML(unmarshal func(any) error) error {
	type keys Server
	s.fault = unmarshal((*keys)(s))
	return nil
}

// Err returns the fault that keeps the section from being used, or nil.
func (s Server) Err() error { return s.fault }

// Load reads the file at path. If path is "" it reads the user's default file,
// which need not exist. It never searches the working directory.
// Any presets, as named on the command line, go before the file's own.
func Load(path string, presets ...string) (*File, error) {
	for _, name := range presets {
		if _, err := preset.Lookup(name); err != nil {
			return nil, err
		}
	}
	f := &File{Version: currentVersion}
	if err := f.locate(path); err != nil {
		return nil, err
	}
	if f.Path != "" {
		if err := f.read(); err != nil {
			err.Path = f.Path
			return nil, err
		}
	}
	f.Guard.Presets = slices.Concat(presets, f.Guard.Presets)
	var err error
	if f.StateDir, err = stateDir(f.StateDir, filepath.Dir(f.Path)); err != nil {
		return nil, f.ErrorAt("state_dir", err)
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	return f, nil
}

// check tries the rules for each server, and notes in its section a fault that is that section's alone.
func (f *File) check() error {
	if err := f.checkProxy("proxy", f.Proxy); err != nil {
		return err
	}
	// With sections, the top level may be only a base that each of them completes.
	if len(f.Servers) == 0 {
		f.warnOfOverruledFalse("")
		_, err := f.NewGuard("")
		return err
	}
	for _, name := range f.serverNames() {
		section := f.Servers[name]
		_, err := f.NewGuard(name)
		err = cmp.Or(err, f.checkProxy("servers."+name+".proxy", section.Proxy))
		if bad, ok := errors.AsType[*Error](err); ok && section.fault == nil &&
			!strings.HasPrefix(bad.Key, "servers.") {
			return err
		}
		if section.fault = err; err != nil {
			f.Servers[name] = section
			f.Warnings = append(f.Warnings, fmt.Sprintf("the server %q cannot start: %v", name, err))
		}
		f.warnOfOverruledFalse(name)
	}
	return nil
}

func (f *File) read() *Error {
	src, err := readSource(f.Path)
	if err != nil {
		return err
	}
	return f.parse(src)
}

func (f *File) parse(src string) *Error {
	lines := strings.Split(src, "\n")
	tree, err := parseDocument(lines)
	if err != nil {
		return err
	}
	x, err := decode(lines, tree, f)
	f.tree, f.lines = tree, x.lines
	switch {
	case f.Version != currentVersion: // first, since it would explain any unknown key
		return errorf(f.lines["version"], "version", "version %d is not supported; write %d, or upgrade sinkguard",
			f.Version, currentVersion)
	case err != nil || x.slips[""] != nil:
		return cmp.Or(x.slips[""], err)
	}
	for _, name := range f.serverNames() {
		if fault := cmp.Or(x.slips[name], x.explain(f.Servers[name].fault)); fault != nil {
			if name == "guard" || name == "proxy" {
				return fault // some server's key, not indented enough: that server would go unguarded
			}
			fault.Path = f.Path
			f.Servers[name] = Server{fault: fault}
		}
	}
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
	c := f.Guard
	section := f.Servers[server]
	if section.fault != nil {
		return nil, section.fault
	}
	if len(f.Servers) > 0 {
		c.Server = &section.Guard
	}
	// Top-level command rules may be there for other servers alone, such as one whose section is broken.
	if !hasCommandArgs(c) && !hasCommandArgs(section.Guard) &&
		slices.ContainsFunc(f.serverNames(), func(name string) bool {
			return hasCommandArgs(f.Servers[name].Guard) || f.Servers[name].fault != nil
		}) {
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
	if err = cmp.Or(err, f.checkScreensSomething(server)); err != nil {
		return nil, err
	}
	return guard, nil
}

// WatchMode returns the mode of --watch for the named server. Unlike the guard's,
// it is deny unless the file says otherwise.
func (f *File) WatchMode(server string) sink.Mode {
	return cmp.Or(f.Servers[server].Guard.Mode, f.Guard.Mode, sink.Deny)
}

func hasCommandArgs(c sink.Config) bool {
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
	all, its := p.Confine, own.Confine
	p.Confine = proxy.Confinement{
		Read: slices.Concat(all.Read, its.Read), Write: slices.Concat(all.Write, its.Write),
		Hosts: slices.Concat(all.Hosts, its.Hosts), Ports: slices.Concat(all.Ports, its.Ports),
	}
	return p
}

func (f *File) checkProxy(section string, p Proxy) error {
	if err := hook.CheckSource(p.WatchWith); err != nil {
		return f.ErrorAt(section+".watch_with", err)
	}
	return cmp.Or(f.checkFilter(section, p.Tools), f.checkConfine(section, p.Confine))
}

func (f *File) checkFilter(section string, filter Tools) error {
	check := func(key string, globs []string) error {
		for i, glob := range globs {
			if err := rules.CheckToolGlob(glob); err != nil {
				return f.ErrorAt(fmt.Sprintf("%s.tools.%s[%d]", section, key, i), err)
			}
		}
		return nil
	}
	return cmp.Or(check("allow", filter.Allow), check("deny", filter.Deny))
}

// ServerWarning returns a warning if other servers have sections and the named
// one does not, as happens when a name is misspelled. Otherwise it returns "".
func (f *File) ServerWarning(server string) string {
	if _, ok := f.Servers[server]; ok || server == "" || len(f.Servers) == 0 {
		return ""
	}
	names := f.serverNames()
	hint := "it has " + strings.Join(names, ", ")
	if name, ok := text.Nearest(server, names); ok {
		hint = fmt.Sprintf("did you mean %q?", name)
	}
	return fmt.Sprintf("%s has no section for server %q, so only its top-level rules apply; %s", f.Path, server, hint)
}

func (f *File) serverNames() []string { return slices.Sorted(maps.Keys(f.Servers)) }
