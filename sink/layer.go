package sink

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/argshape"
	"github.com/sinkguard/sinkguard/internal/quoting"
	"github.com/sinkguard/sinkguard/internal/toolglob"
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
	named    []argRule
	others   *argRule // for the arguments not named; may be nil
	noOption [][]byte
	extra    *argshape.Tokens // nil without ExtraMetachars
	commands *commandRules    // nil without Commands
}

// An argRule is what one layer asks of one argument.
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
			tools = append(tools, &layer{Rules: section.Tools[tool], tool: tool, alias: c.ToolPrefix, inServer: inServer})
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
		if context := quoting.Context(q); name == everyOther {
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

func (l *layer) covers(tool string) bool {
	return l.matches(tool) || l.alias != "" && l.matches(l.alias+tool)
}

func (l *layer) matches(tool string) bool {
	if l.tool == "" || l.tool == tool {
		return true
	}
	if !strings.HasPrefix(tool, l.prefix) {
		return false
	}
	if l.tool[len(l.prefix):] == "*" {
		return true
	}
	return toolglob.Match(l.tool, tool)
}

// mayOverlap is false only for layers that no tool can fall under both of.
func (l *layer) mayOverlap(other *layer) bool {
	switch {
	case l.tool == "" || other.tool == "":
		return true
	case l.tool == l.prefix:
		return other.covers(l.tool)
	case other.tool == other.prefix:
		return l.covers(other.tool)
	}
	return strings.HasPrefix(l.prefix, other.prefix) || strings.HasPrefix(other.prefix, l.prefix)
}

// bySpecificity orders exact names before globs, and globs by how much of a name
// they pin down.
func bySpecificity(a, b string) int {
	aLiteral, aSingle, aStars := weigh(a)
	bLiteral, bSingle, bStars := weigh(b)
	return cmp.Or(
		cmp.Compare(min(aSingle+aStars, 1), min(bSingle+bStars, 1)),
		cmp.Compare(bLiteral, aLiteral),
		cmp.Compare(bSingle, aSingle),
		cmp.Compare(aStars, bStars),
		cmp.Compare(a, b),
	)
}

// weigh counts a glob's literal characters, its one-character wildcards and its stars.
func weigh(glob string) (literal, single, stars int) {
	var escaped, inClass bool
	for _, r := range glob {
		switch {
		case !escaped && r == '\\':
			escaped = true
			continue
		case inClass:
			inClass = escaped || r != ']'
		case escaped || !strings.ContainsRune("*?[", r):
			literal++
		case r == '*':
			stars++
		default:
			single++
			inClass = r == '['
		}
		escaped = false
	}
	return literal, single, stars
}
