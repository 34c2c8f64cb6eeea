package sink

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/internal/text"
)

// A layer is one block of rules: an entry of tools, the server's section or the
// top level, in the user's config or in a preset.
type layer struct {
	Rules
	tool     string // name or glob; empty for a section, which covers every tool
	prefix   string // of tool, up to its first wildcard
	alias    string // Config.ToolPrefix
	inServer bool
	inPreset bool
	shells   []Shell // that read its values
	named    []argRule
	others   *argRule         // for the arguments not named; may be nil
	extra    *argshape.Tokens // nil without ExtraMetachars
	commands *commandRules    // nil without Commands
}

// An argRule holds the checks that one layer applies to one argument.
type argRule struct {
	name      []byte
	shell     bool
	installer bool
	dispatch  bool
	command   bool
	scalar    bool
	functions []string        // what a dispatch argument may hold
	values    quoting.Context // empty without QuotedArgs
	keys      quoting.Context
	unnamed   bool // the rule is ScreenAllStrArgs
}

var screenAllRule = &argRule{shell: true, unnamed: true}

// newStack returns the layers of c and its presets, checked and compiled.
func newStack(c *Config) (stack, error) {
	var tools, sections, presets stack
	var names []string
	var shells []Shell
	for _, section := range []*Config{c.Server, c} {
		if section == nil {
			continue
		}
		if err := section.validate(section != c); err != nil {
			return nil, err
		}
		if len(shells) == 0 {
			shells = section.Shells
		}
		own := layersOf(section, layer{alias: c.ToolPrefix, inServer: section != c})
		tools, sections = append(tools, own[:len(own)-1]...), append(sections, own[len(own)-1])
		for _, name := range section.Presets {
			if layers, err := presetLayers(name); err != nil {
				return nil, &ConfigError{Path: []string{"presets"}, InServer: section != c, Problem: err.Error()}
			} else if !slices.Contains(names, name) {
				names, presets = append(names, name), append(presets, layers...)
			}
		}
	}
	s := slices.Concat(tools, slices.Insert(sections, len(sections)-1, presets...))
	for _, l := range s {
		l.setShells(shells)
		if err := l.validate(); err != nil {
			return nil, err
		}
		if err := l.compile(); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(s.validateEffects(), s.extendPresetCommands()); err != nil {
		return nil, err
	}
	if top := s[len(s)-1]; !slices.ContainsFunc(s, (*layer).screens) {
		top.ScreenAllStrArgs, top.Mode = true, cmp.Or(top.Mode, Warn)
		return s, s.validateNoRules()
	}
	return s, nil
}

// layersOf returns copies of base for the tools of a section, in order of precedence, and then for the section.
func layersOf(section *Config, base layer) (layers stack) {
	for _, tool := range slices.SortedFunc(maps.Keys(section.Tools), bySpecificity) {
		base.tool, base.Rules = tool, section.Tools[tool]
		layers = append(layers, new(base))
	}
	base.tool, base.Rules = "", section.rules()
	return append(layers, &base)
}

func presetLayers(name string) (stack, error) {
	p, err := preset.Lookup(name)
	if err != nil {
		return nil, err
	}
	var file struct {
		Version int    `yaml:"version"`
		Guard   Config `yaml:"guard"`
	}
	if err := yaml.Load([]byte(p.YAML), &file, yaml.WithKnownFields()); err != nil {
		return nil, fmt.Errorf("preset %s: %w", name, err)
	}
	layers := layersOf(&file.Guard, layer{inPreset: true, shells: file.Guard.Shells})
	for _, l := range layers {
		l.Mode = "" // a preset's mode holds for its own rules alone: see stack.mode
	}
	return layers, nil
}

// setShells puts the shells of the user's config, or else this platform's, in the place of [PlatformShell].
func (l *layer) setShells(configured []Shell) {
	if len(l.shells) > 0 && !slices.Contains(l.shells, PlatformShell) {
		return
	}
	if len(configured) == 0 {
		configured = []Shell{PlatformShell}
	}
	l.shells = slices.DeleteFunc(slices.Clone(l.shells), func(shell Shell) bool { return shell == PlatformShell })
	for _, shell := range configured {
		if shell = Shell(quoting.Shell(shell).Here()); !slices.Contains(l.shells, shell) {
			l.shells = append(l.shells, shell)
		}
	}
}

// compile builds what screening reads, and shares no memory with the caller.
func (l *layer) compile() error {
	l.prefix = l.tool[:strings.IndexAny(l.tool+"*", `*?[\`)]
	for _, name := range l.ShellArgs {
		l.add(name).shell = true
	}
	for _, name := range l.InstallerArgs {
		l.add(name).installer = true
	}
	for _, name := range l.CommandArgs {
		l.add(name).command = true
	}
	for name, functions := range l.DispatchArgs {
		rule := l.add(name)
		rule.dispatch, rule.functions = true, slices.Clone(functions)
	}
	for name, q := range l.QuotedArgs {
		if context := quoting.Context(q); name == wildcardArg {
			l.others = &argRule{values: context, keys: context}
		} else {
			rule := l.add(name)
			rule.values, rule.keys = context, context
		}
	}
	for name, q := range l.QuotedKeys {
		l.add(name).keys = quoting.Context(q)
	}
	for _, name := range l.ScalarArgs {
		l.add(name).scalar = true
	}
	if len(l.ExtraMetachars) > 0 {
		l.extra = argshape.NewTokens(l.ExtraMetachars)
	}
	l.FreeTextArgs, l.NoOptionArgs = slices.Clone(l.FreeTextArgs), slices.Clone(l.NoOptionArgs)
	l.UnwatchedArgs, l.OptionArgs = slices.Clone(l.UnwatchedArgs), slices.Clone(l.OptionArgs)
	l.InstallerTags = slices.Clone(l.InstallerTags)
	return l.compileCommands()
}

func (l *layer) add(name string) *argRule {
	if rule := l.find([]byte(name)); rule != nil {
		return rule
	}
	l.named = append(l.named, argRule{name: []byte(name)})
	return &l.named[len(l.named)-1]
}

// find matches names as encoding/json binds them to a struct's fields.
func (l *layer) find(name []byte) *argRule {
	for i := range l.named {
		if bytes.EqualFold(l.named[i].name, name) {
			return &l.named[i]
		}
	}
	return nil
}

func (l *layer) exempts(name []byte) bool { return contains(l.FreeTextArgs, name) }

// contains is slices.Contains without the allocation of a string.
func contains(list []string, text []byte) bool {
	return slices.ContainsFunc(list, func(item string) bool { return item == string(text) })
}

func (l *layer) refusesOption(name []byte) bool {
	return slices.ContainsFunc(l.NoOptionArgs, func(arg string) bool { return bytes.EqualFold([]byte(arg), name) })
}

func (l *layer) screens() bool {
	return l.ScreenAllStrArgs || len(l.named) > 0 || l.others != nil || len(l.NoOptionArgs) > 0
}

func (l *layer) onlySetsMode() bool { return l.Mode != "" && !l.screens() }

func (l *layer) covers(tool string) bool {
	return l.matches(tool) || l.alias != "" && (l.matches(l.alias+tool) || l.tool == rules.ListedName(l.alias, tool))
}

func (l *layer) matches(tool string) bool {
	return l.tool == "" || l.tool == tool ||
		strings.HasPrefix(tool, l.prefix) && (l.tool[len(l.prefix):] == "*" || rules.MatchTool(l.tool, tool))
}

// overlapping returns the layers that some tool may fall under together with l.
func (s stack) overlapping(l *layer) stack {
	return slices.DeleteFunc(slices.Clone(s), func(other *layer) bool {
		switch {
		case l.tool == "" || other.tool == "":
			return false
		case l.tool == l.prefix:
			return !other.covers(l.tool)
		case other.tool == other.prefix:
			return !l.covers(other.tool)
		}
		return !strings.HasPrefix(l.prefix, other.prefix) && !strings.HasPrefix(other.prefix, l.prefix)
	})
}

// bySpecificity orders exact names before globs, and globs by how much of a name they pin down.
func bySpecificity(a, b string) int {
	return cmp.Or(slices.Compare(vagueness(a), vagueness(b)), cmp.Compare(a, b))
}

// globPart matches an escaped character, a class, or any other character.
var globPart = text.LazyRegexp(`(?s)\\.|\[(?:\\.|[^]])*]|.`)

func vagueness(glob string) []int {
	var literal, single, stars int
	for _, part := range globPart().FindAllString(glob, -1) {
		switch part[0] {
		case '*':
			stars++
		case '?', '[':
			single++
		default:
			literal++
		}
	}
	return []int{min(single+stars, 1), -literal, -single, stars}
}
