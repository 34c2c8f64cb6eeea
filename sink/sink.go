// Package sink screens the JSON arguments of a tool call before they reach a
// shell, a package installer or a lookup of a function by name. It also judges
// arguments that are whole command lines.
//
// Build a [Guard] once with [New], then pass each call to [Guard.Check]. The
// package knows nothing of MCP and does no I/O.
//
// Where you know how the receiver quotes an argument, say so in
// [Config.QuotedArgs], and the guard refuses just what the shell would change.
// Otherwise it looks for a fixed list of tokens, and quotes, bare < and >, $NAME,
// globs and a leading - all pass.
package sink

import (
	"errors"
	"slices"

	"github.com/sinkguard/sinkguard/approval"
)

// A Guard screens tool calls. It is immutable and safe for concurrent use.
type Guard struct {
	layers        stack
	denies, warns bool
	onBlocked     func(string, Decision)
}

// New builds a guard. An invalid config gives a [*ConfigError].
//
// A config with no rule and no preset screens every argument, in [Warn] mode unless it sets
// Mode. One whose rules screen nothing, such as an empty but non-nil ShellArgs,
// is an error.
func New(c Config) (*Guard, error) {
	layers, err := newStack(&c)
	if err != nil {
		return nil, err
	}
	g := &Guard{layers: layers, onBlocked: c.OnBlocked}
	for _, l := range layers {
		// A glob stands in for the tools that it matches.
		covering := slices.DeleteFunc(slices.Clone(layers), func(other *layer) bool {
			return other.tool != "" && (l.tool == "" || !other.covers(l.tool))
		})
		// A glob's bare mode may govern another glob's rules, where the two overlap.
		if slices.ContainsFunc(covering, (*layer).screens) || l.tool != "" && l.onlySetsMode() {
			g.denies = g.denies || covering.uses(Deny)
			g.warns = g.warns || covering.uses(Warn)
		}
	}
	return g, nil
}

// Mode returns [Warn] if every rule only reports its findings, and [Deny] if
// any refuses them.
func (g *Guard) Mode() Mode {
	if g.denies {
		return Deny
	}
	return Warn
}

// Warns reports whether any rule only reports its findings. With modes for
// single tools, that can be so although [Guard.Mode] is [Deny].
func (g *Guard) Warns() bool { return g.warns }

// IsCommand reports whether the rules take a tool's argument for a whole command
// line, as [Config.CommandArgs] does.
func (g *Guard) IsCommand(tool, argument string) bool {
	rule, _ := g.layers.appendCovering(nil, tool).rule([]byte(argument))
	return rule != nil && rule.command
}

// Watches reports whether a proxy's watch should compare a tool's argument with what
// the server runs. It should not for [Config.CommandArgs] and [Config.UnwatchedArgs].
func (g *Guard) Watches(tool, argument string) bool {
	exempts := func(l *layer) bool { return slices.Contains(l.UnwatchedArgs, argument) && l.covers(tool) }
	return !slices.ContainsFunc(g.layers, exempts) && !g.IsCommand(tool, argument)
}

// AdmitsOptions reports whether [Config.OptionArgs] names a tool's argument.
func (g *Guard) AdmitsOptions(tool, argument string) bool {
	admits := func(l *layer) bool { return slices.Contains(l.OptionArgs, argument) && l.covers(tool) }
	return slices.ContainsFunc(g.layers, admits)
}

// Check screens one call. The arguments are raw JSON, as the receiver will get
// them; empty or null arguments mean {}. Check does not change them.
// For the tool "resources/read", strings are read as URIs: also percent-decoded, and
// with the separators of a query passing.
//
// Of several findings the Decision holds the first that refuses the call, or
// else the first that asks, or else a warning. Arguments that cannot be read outrank any other.
func (g *Guard) Check(tool string, arguments []byte) Decision {
	d := g.layers.check(tool, arguments)
	if !d.Allowed && g.onBlocked != nil {
		g.onBlocked(tool, d)
	}
	return d
}

// With returns a guard in which grant overrides g's rules for grant.Tool. A grant never
// overrides a deny rule for commands, and its CommandArgs replace no rules that g has
// for a command line.
func (g *Guard) With(grant approval.Grant) (*Guard, error) {
	if grant.Tool == "" {
		return nil, errors.New("sink: the grant names no tool")
	}
	blocks := []Rules{
		{FreeTextArgs: grant.FreeTextArgs, UnwatchedArgs: grant.UnwatchedArgs, OptionArgs: grant.OptionArgs},
	}
	covering := g.layers.appendCovering(nil, grant.Tool)
	for _, name := range grant.CommandArgs {
		if rule, i := covering.rule([]byte(name)); rule != nil && rule.command {
			commands := covering.commands(i).allowing(grant.Allow)
			blocks = append(blocks, Rules{Mode: covering.mode(i), CommandArgs: []string{name}, Commands: commands})
		} else if len(grant.Allow) == 0 {
			commands := &Commands{Profile: OpenProfile}
			blocks = append(blocks, Rules{Mode: Deny, CommandArgs: []string{name}, Commands: commands})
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
