package sink

import (
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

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

// rule returns the rule for an argument, or nil, and the index of its layer.
func (s stack) rule(name []byte) (*argRule, int) {
	for i, l := range s {
		if rule := l.find(name); rule != nil {
			return rule, i
		}
		if l.exempts(name) {
			return nil, i
		}
		if l.others != nil {
			return l.others, i
		}
	}
	for i, l := range s {
		if l.ScreenAllStrArgs {
			return screenAllRule, i
		}
	}
	return nil, 0
}

// none is the index of no layer.
const none = -1

// optionLayer returns the layer that keeps an argument from being an option, or
// none. Only a narrower block of the user's that names the argument lifts that.
func (s stack) optionLayer(name []byte) int {
	found := none
	for i, l := range s {
		if l.refusesOption(name) && (found == none || l.inPreset && s.mode(found) == Warn) {
			found = i
		}
		if !l.inPreset && (l.find(name) != nil || l.exempts(name) || contains(l.OptionArgs, name)) {
			break
		}
	}
	return found
}

// mode returns the mode of a finding made by the rules of layer i.
func (s stack) mode(i int) Mode {
	if s[i].inPreset {
		return Deny
	}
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
	if s[i].others != nil || len(s[i].NoOptionArgs) > 0 {
		return true
	}
	for _, rule := range s[i].named {
		if !slices.ContainsFunc(s[:i], func(l *layer) bool { return l.find(rule.name) != nil }) {
			return true
		}
	}
	return slices.IndexFunc(s, func(l *layer) bool { return l.ScreenAllStrArgs }) == i
}

// token returns the longest piece of shell syntax in text, or "", for a rule of layer i.
func (s stack) token(text []byte, i int) string {
	token := argshape.ShellTokens.Longest(text)
	if extra := s.extraToken(text, i); len(extra) > len(token) {
		return extra
	}
	if token == "" && i != none && slices.Contains(s[i].shells, CmdShell) && quoting.HasCmdVariable(text) {
		return "%"
	}
	return token
}

// extraToken is token for ExtraMetachars alone. Those of a preset hold only for
// the rules beside them.
func (s stack) extraToken(text []byte, i int) string {
	var token string
	for k, l := range s {
		if l.extra == nil || l.inPreset && k != i {
			continue
		}
		if extra := l.extra.Longest(text); len(extra) > len(token) {
			token = extra
		}
	}
	return token
}

// appendTags adds to dst the dist-tags that an installer argument of layer i may hold.
func (s stack) appendTags(dst []string, i int) []string {
	for k, l := range s {
		if k == i || !l.inPreset {
			dst = append(dst, l.InstallerTags...)
		}
	}
	return dst
}
