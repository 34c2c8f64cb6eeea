package sink

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/argshape"
)

// A layer is one block of rules: an entry of tools, the server's section or the
// top level.
type layer struct {
	Rules
	tool     string // name or glob; empty for a section, which covers every tool
	prefix   string // of tool, up to its first wildcard
	inServer bool
	named    []argRule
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
	functions []string // what a dispatch argument may hold
	unnamed   bool     // the rule is ScreenAllStrArgs
}

var screenAllRule = &argRule{shell: true, unnamed: true}

// layersOf returns c's layers in order of precedence, still to be compiled.
func layersOf(c *Config) stack {
	var tools, sections stack
	for _, section := range []*Config{c.Server, c} {
		if section == nil {
			continue
		}
		inServer := section != c
		for _, tool := range slices.SortedFunc(maps.Keys(section.Tools), bySpecificity) {
			tools = append(tools, &layer{Rules: section.Tools[tool], tool: tool, inServer: inServer})
		}
		sections = append(sections, &layer{Rules: section.rules(), inServer: inServer})
	}
	return append(tools, sections...)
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
	if len(l.ExtraMetachars) > 0 {
		l.extra = argshape.NewTokens(l.ExtraMetachars)
	}
	l.FreeTextArgs = slices.Clone(l.FreeTextArgs)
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

func (l *layer) screens() bool { return l.ScreenAllStrArgs || len(l.named) > 0 }

func (l *layer) onlySetsMode() bool { return l.Mode != "" && !l.screens() }

func (l *layer) covers(tool string) bool {
	if l.tool == "" || l.tool == tool {
		return true
	}
	if !strings.HasPrefix(tool, l.prefix) {
		return false
	}
	if l.tool[len(l.prefix):] == "*" {
		return true
	}
	// A slash is an ordinary character in a tool's name, so hide it from path.Match.
	ok, _ := path.Match(strings.ReplaceAll(l.tool, "/", "\x00"), strings.ReplaceAll(tool, "/", "\x00"))
	return ok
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

// A stack holds layers in order of precedence. The last is the top level.
type stack []*layer

// appendCovering adds to dst the layers that apply to tool.
func (s stack) appendCovering(dst stack, tool string) stack {
	for _, l := range s {
		if l.covers(tool) {
			dst = append(dst, l)
		}
	}
	return dst
}

// rule returns what is asked of an argument, or nil, and the layer that asks it.
func (s stack) rule(name []byte) (*argRule, int) {
	for i, l := range s {
		if rule := l.find(name); rule != nil {
			return rule, i
		}
		if l.exempts(name) {
			return nil, i
		}
	}
	for i, l := range s {
		if l.ScreenAllStrArgs {
			return screenAllRule, i
		}
	}
	return nil, 0
}

// mode returns the mode of a finding made by the rules of layer i.
func (s stack) mode(i int) Mode {
	for _, narrower := range s[:i] {
		deniesAll := narrower.Mode == Deny && narrower.ScreenAllStrArgs
		if narrower.onlySetsMode() || deniesAll {
			return narrower.Mode
		}
	}
	if s[i].Mode != "" {
		return s[i].Mode
	}
	for _, l := range s[i+1:] {
		if l.onlySetsMode() || l.tool == "" && l.Mode != "" {
			return l.Mode
		}
	}
	return Deny
}

// uses reports whether any layer decides an argument in the given mode. Where
// none does, it goes by the top level, whose mode still governs unreadable calls.
func (s stack) uses(mode Mode) bool {
	screens := false
	for i := range s {
		if s.decides(i) {
			if s.mode(i) == mode {
				return true
			}
			screens = true
		}
	}
	return !screens && s.mode(len(s)-1) == mode
}

// decides reports whether layer i has a rule that no narrower layer replaces.
func (s stack) decides(i int) bool {
	for _, rule := range s[i].named {
		if !slices.ContainsFunc(s[:i], func(l *layer) bool { return l.find(rule.name) != nil }) {
			return true
		}
	}
	return slices.IndexFunc(s, func(l *layer) bool { return l.ScreenAllStrArgs }) == i
}

// token returns the longest piece of shell syntax in text, or "".
func (s stack) token(text []byte) string {
	token := argshape.ShellTokens.Longest(text)
	for _, l := range s {
		if l.extra == nil {
			continue
		}
		if extra := l.extra.Longest(text); len(extra) > len(token) {
			token = extra
		}
	}
	return token
}
