package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// The screen passes redirections, variables, quotes and globs. Where no watch stands behind it, the rules in this
// file stop as much of those as the everyday values allow.

// fences are contexts, from the one that passes least.
var fences = []quoting.Context{
	quoting.UnquotedOrEmpty, quoting.Words, quoting.Nested, quoting.Double, quoting.DoubleEscaped, quoting.Single,
}

// fence gives each argument that is left to the screen a context too, and finds the redirections that
// the tool can do without: a quoted context passes those. It follows [tool.plan].
func (t *tool) fence(sources []ruleSource) {
	if !slices.ContainsFunc(t.calls, func(c call) bool { return !c.watched }) {
		return
	}
	if !quotes(sources, t.name) {
		t.stops = audit.Redirects
	}
	_, nameable := toolKey(t.name)
	for _, a := range byName(t.arguments) {
		switch a.advice.key {
		case freeTextArgs, commandArgs:
			continue
		case quotedArgs:
			t.stops = "" // they would hold in its context too
		}
		everyday := a.everyday()
		for _, v := range everyday {
			if t.stops = without(t.stops, v.redirects); v.unsure {
				t.stops = ""
			}
		}
		isRuled := slices.Contains(t.ruled, a)
		if !nameable || !a.takesFence(t.name) || !isRuled && len(t.ruled) == maxArguments {
			continue
		}
		if a.advice.context = a.strictestFence(everyday); a.advice.context != "" && !isRuled {
			t.ruled = append(t.ruled, a)
		}
	}
}

// takesFence reports whether the argument is text of which neither a rule nor the watch has anything to say.
func (a *argument) takesFence(tool string) bool {
	isText := func(v value) bool { return v.Type != "number" && v.Type != "boolean" }
	hasQuery := tool == rules.ResourceTool && a.values.any(isFlagged) // of which the screen alone passes more
	return a.advice.key == "" && !a.advice.theirs && len(a.seen)+len(a.findings) == 0 &&
		a.nameable() && !a.ambiguous && a.values.any(isText) && !hasQuery
}

// strictestFence returns the first of the fences that passes the values, or "". Prose may always have blanks.
func (a *argument) strictestFence(everyday values) quoting.Context {
	for _, c := range fences {
		refuses := func(v value) bool { return v.Risks.In(c) }
		if !everyday.any(refuses) && (c != quoting.UnquotedOrEmpty || meaningOf(a.name) != meansProse) {
			return c
		}
	}
	return ""
}

// everyday returns the values that the screen passes and that are no attack. One with a redirection or a variable
// may be, unless the watch saw it, or such values are frequent and varied. Then it adds that to the advice.
func (a *argument) everyday() values {
	isProse := meaningOf(a.name) == meansProse // where "$50" is likelier than a variable
	passing := a.values.where(func(v value) bool { return !isFlagged(v) })
	for _, mayAttack := range []func(value) bool{
		func(v value) bool { return v.redirects != "" },
		func(v value) bool { return v.Risks.In(quoting.DoubleEscaped) && !v.unsure && !isProse },
	} {
		such := passing.where(mayAttack)
		if len(such) > 0 && (such.sizes() < minValues || 4*len(such) < len(a.values)) {
			passing = slices.DeleteFunc(passing, mayAttack)
			if a.advice.key == "" {
				a.advice.says = cmp.Or(a.advice.says, "it held <, > or a variable too rarely to rule out an attack")
			}
		}
	}
	return append(passing, a.harmless...)
}

// quotes reports whether a person's rules give a context to some argument of a tool, or for "" of any tool.
func quotes(sources []ruleSource, tool string) bool {
	for _, source := range sources {
		for _, block := range source.blocks {
			isQuoted := func(rule lint.Argument) bool { return rule.Key == quotedArgs }
			if !source.unused && (tool == "" || block.Covers(tool)) && slices.ContainsFunc(block.Arguments, isQuoted) {
				return true
			}
		}
	}
	return false
}

// without returns the characters of set that are not among others.
func without(set, others string) string {
	return strings.Join(strings.FieldsFunc(set, func(r rune) bool { return strings.ContainsRune(others, r) }), "")
}
