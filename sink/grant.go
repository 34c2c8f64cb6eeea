package sink

import (
	"errors"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// With returns a guard in which grant overrides g's rules for grant.Tool. A grant never
// overrides a deny rule for commands, and its CommandArgs replace no rules that g has
// for a command line.
func (g *Guard) With(grant approval.Grant) (*Guard, error) {
	if grant.Tool == "" {
		return nil, errors.New("sink: the grant names no tool")
	}
	blocks := []Rules{{FreeTextArgs: grant.FreeTextArgs, UnwatchedArgs: grant.UnwatchedArgs,
		OptionArgs: grant.OptionArgs}}
	covering := g.layers.appendCovering(nil, grant.Tool)
	for _, name := range grant.CommandArgs {
		switch rule, i := covering.rule([]byte(name)); {
		case rule != nil && rule.command:
			commands := covering.commands(i).source
			commands.Allow = slices.Concat(commands.Allow, patterns(grant.Allow))
			commands.Ask = slices.DeleteFunc(slices.Clone(commands.Ask), func(r policy.Rule) bool {
				return slices.Contains(grant.Allow, r.Pattern)
			})
			blocks = append(blocks, Rules{Mode: covering.mode(i), CommandArgs: []string{name}, Commands: &commands})
		case len(grant.Allow) == 0:
			commands := Commands{Profile: OpenProfile}
			blocks = append(blocks, Rules{Mode: Deny, CommandArgs: []string{name}, Commands: &commands})
		}
	}
	derived := *g
	for _, rules := range blocks {
		l := &layer{Rules: rules, tool: grant.Tool}
		if err := l.compile(); err != nil {
			return nil, err
		}
		derived.layers = slices.Concat(stack{l}, derived.layers)
	}
	return &derived, nil
}

func patterns(texts []string) []policy.Rule {
	rules := make([]policy.Rule, len(texts))
	for i, text := range texts {
		rules[i].Pattern = text
	}
	return rules
}

// grant returns the allow rules that would let a command argument through, or nil if
// a deny rule or the syntax stands in the way.
func (r *commandRules) grant(name string, d policy.Decision) *approval.Grant {
	if d.Verdict == policy.Deny && d.Reason != policy.DisallowedCmd {
		return nil
	}
	grant := &approval.Grant{CommandArgs: []string{name}}
	for _, p := range d.Commands {
		decided := func(rule policy.Rule) bool { return rule.Pattern == p.Rule }
		switch {
		case p.Verdict == policy.Allow || slices.Contains(grant.Allow, p.Rule):
			continue
		case p.Unknown || p.Rule == "" || slices.ContainsFunc(r.source.Deny, decided):
			return nil
		case strings.ContainsAny(p.Rule, `*?[\'"…`) && !slices.ContainsFunc(r.source.Ask, decided):
			return nil // as a pattern, this program's name would match others
		}
		grant.Allow = append(grant.Allow, p.Rule)
	}
	if len(grant.Allow) == 0 {
		return nil
	}
	return grant
}
