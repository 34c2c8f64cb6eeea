package sink

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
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
	shells   []quoting.Shell // that read its values
	named    []argRule
	others   *argRule // for the arguments not named; may be nil
	noOption [][]byte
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

// layersOf returns c's layers in order of precedence, still to be compiled.
func layersOf(c *Config, presets stack) stack {
	var tools, sections stack
	for _, section := range []*Config{c.Server, c} {
		if section == nil {
			continue
		}
		inServer := section != c
		for _, tool := range slices.SortedFunc(maps.Keys(section.Tools), bySpecificity) {
			tools = append(tools, &layer{Rules: section.Tools[tool], tool: tool, alias: c.ToolPrefix,
				inServer: inServer})
		}
		sections = append(sections, &layer{Rules: section.rules(), inServer: inServer})
	}
	return slices.Concat(tools, slices.Insert(sections, len(sections)-1, presets...))
}

// compile builds what screening reads, and shares no memory with the caller.
func (l *layer) compile() error {
	l.prefix = l.tool
	if i := strings.IndexAny(l.tool, `*?[\`); i >= 0 {
		l.prefix = l.tool[:i]
	}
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
	for _, name := range l.NoOptionArgs {
		l.noOption = append(l.noOption, []byte(name))
	}
	if len(l.ExtraMetachars) > 0 {
		l.extra = argshape.NewTokens(l.ExtraMetachars)
	}
	l.FreeTextArgs = slices.Clone(l.FreeTextArgs)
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

func (l *layer) exempts(name []byte) bool {
	for _, free := range l.FreeTextArgs {
		if free == string(name) {
			return true
		}
	}
	return false
}

func (l *layer) refusesOption(name []byte) bool {
	for _, listed := range l.noOption {
		if bytes.EqualFold(listed, name) {
			return true
		}
	}
	return false
}

func (l *layer) screens() bool {
	return l.ScreenAllStrArgs || len(l.named) > 0 || l.others != nil || len(l.noOption) > 0
}

func (l *layer) onlySetsMode() bool { return l.Mode != "" && !l.screens() }
