package gate

import (
	"slices"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/sink"
)

// A derivedGuard is a configured guard with kept rules applied.
type derivedGuard struct {
	base, guard *sink.Guard
	rules       []kept.Rule
}

// CurrentGuard returns the guard with the rules that are kept for the server right now.
func (g *Gate) CurrentGuard() *sink.Guard {
	base := g.Guard
	if g.Reload != nil {
		base = g.Reload()
	}
	if g.Server == "" {
		return base // a kept rule names its server
	}
	rules := g.Prompter.Kept().Rules()
	if len(rules) == 0 {
		return base
	}
	sameID := func(a, b kept.Rule) bool { return a.ID == b.ID }
	if d := g.derived.Load(); d != nil && d.base == base && slices.EqualFunc(d.rules, rules, sameID) {
		return d.guard
	}
	guard := base
	for _, rule := range rules {
		if rule.Server != g.Server || rule.Tool == "" {
			continue
		}
		if next, err := guard.With(rule.Grant); err == nil {
			guard = next
		} else if g.Log != nil {
			g.Log.Warn("a kept rule is ignored", zap.String("rule", rule.ID), zap.Error(err))
		}
	}
	g.derived.Store(&derivedGuard{base, guard, rules})
	return guard
}
