package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
)

// unneeded returns those of [audit.Metachars] that the tool's everyday values do without. The screen passes them,
// so they need a rule where no watch stands behind it. It follows [tool.plan].
func (t *tool) unneeded(sources []ruleSource) string {
	if !slices.ContainsFunc(t.calls, func(c call) bool { return !c.watched }) || quotes(sources, t.name) {
		return ""
	}
	stops := audit.Metachars
	for _, a := range byName(t.arguments) {
		switch a.advice.key {
		case freeTextArgs, commandArgs:
		case quotedArgs:
			return "" // they would hold in its context too
		default:
			stops = without(stops, a.needed())
		}
	}
	return stops
}

// needed returns those of [audit.Metachars] that the watch found harmless in the argument, or that it holds often
// and in varied values. A rare one may be an attack, which is added to the advice.
func (a *argument) needed() (needed string) {
	passing := a.values.where(func(v value) bool { return !isFlagged(v) })
	if slices.Concat(passing, a.harmless).any(func(v value) bool { return v.unsure }) {
		return audit.Metachars
	}
	for _, c := range audit.Metachars {
		holds := func(v value) bool { return strings.ContainsRune(v.metachars, c) }
		such := passing.where(holds)
		if a.harmless.any(holds) || such.sizes() >= minValues && 4*len(such) >= len(a.values) {
			needed += string(c)
		} else if len(such) > 0 && a.advice.key == "" {
			a.advice.says = cmp.Or(a.advice.says, "it held <, > or $ too rarely to rule out an attack")
		}
	}
	return needed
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
