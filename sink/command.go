package sink

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	maxListed    = 20      // allow rules or function names in a hint
	maxListItems = 1000    // of a command argument that is a list
	maxListBytes = 1 << 20 // of such a list, as JSON
)

// commandRules are [Commands], compiled.
type commandRules struct {
	Commands
	policy *policy.Policy
}

func (l *layer) compileCommands() error {
	c := l.Commands
	if c == nil {
		return nil
	}
	p, err := policy.New(policy.Config{
		Profile: c.Profile, Mode: policy.Remote, Allow: c.Allow, Ask: c.Ask, Deny: c.Deny, Default: c.Default,
	})
	if bad, ok := errors.AsType[*policy.ConfigError](err); ok {
		located := l.errorf("commands", "%v", bad.Err)
		located.Path = append(located.Path, bad.Key)
		return located
	}
	l.commands = &commandRules{*c.over(Commands{}), p}
	return err
}

// over returns c's rules before those of wider, in memory of its own.
func (c Commands) over(wider Commands) *Commands {
	return &Commands{
		Profile: cmp.Or(c.Profile, wider.Profile),
		Allow:   slices.Concat(c.Allow, wider.Allow),
		Ask:     slices.Concat(c.Ask, wider.Ask),
		Deny:    slices.Concat(c.Deny, wider.Deny),
		Default: cmp.Or(c.Default, wider.Default),
	}
}

// allowing returns c with the given patterns allowed, and no longer asked about.
func (c Commands) allowing(patterns []string) *Commands {
	wider := c.over(Commands{})
	for _, pattern := range patterns {
		wider.Allow = append(wider.Allow, policy.Rule{Pattern: pattern})
		wider.Ask = slices.DeleteFunc(wider.Ask, func(r policy.Rule) bool { return r.Pattern == pattern })
	}
	return wider
}

// fallback returns the verdict on a command that no rule matches.
func (c Commands) fallback() policy.Verdict {
	if c.Profile == OpenProfile {
		return cmp.Or(c.Default, policy.Allow)
	}
	return cmp.Or(c.Default, policy.Deny)
}

func (c Commands) deniesAll() bool {
	return len(c.Allow)+len(c.Ask) == 0 && c.fallback() == policy.Deny
}

var noCommands = sync.OnceValue(func() *commandRules {
	l := layer{Rules: Rules{Commands: &Commands{}}}
	_ = l.compileCommands() // no rule, so none that is invalid
	return l.commands
})

// extendPresetCommands adds the user's command rules to those of the presets,
// provided that the user names no command argument for them to judge.
func (s stack) extendPresetCommands() error {
	if slices.ContainsFunc(s, func(l *layer) bool { return !l.inPreset && len(l.CommandArgs) > 0 }) {
		return nil
	}
	for _, own := range slices.Backward(s) {
		for _, l := range s {
			if !own.inPreset && own.Commands != nil && l.inPreset && l.Commands != nil && own.covers(l.tool) {
				l.Commands, own.commands = own.Commands.over(*l.Commands), nil
				if err := l.compileCommands(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// commands returns the rules for a command argument that layer i names. They
// come from the narrowest layer with any, but for one that has them for
// arguments of its own.
func (s stack) commands(i int) *commandRules {
	for k, l := range s {
		if l.commands != nil && (k == i || !l.inPreset) && (k >= i || len(l.CommandArgs) == 0) {
			return l.commands
		}
	}
	return noCommands()
}

// DeniesAllCommands returns the [Config.CommandArgs] whose rules let no command run.
func (g *Guard) DeniesAllCommands() (arguments []string) {
	for _, l := range g.layers {
		near := g.layers.overlapping(l)
		if i := slices.Index(near, l); i >= 0 && near.mode(i) == Deny && near.commands(i).deniesAll() {
			arguments = append(arguments, l.CommandArgs...)
		}
	}
	return arguments
}

// CheckProgram judges a program that the server is about to start, by the first rules
// with [OpenProfile], which do not see what a shell or an interpreter reads from its
// input or a file. The verdict is [Allow] or [DenyCommand].
func (g *Guard) CheckProgram(args []string) Decision {
	isOpen := func(l *layer) bool { return l.commands != nil && l.commands.Profile == OpenProfile }
	i := slices.IndexFunc(g.layers, isOpen)
	if i >= 0 && len(args) > 0 && g.layers.mode(i) == Deny && g.layers[i].commands.fallback() == policy.Allow {
		rules := g.layers[i].commands
		// A command line names a program as its allow rule does, and the shell then finds it anywhere on PATH.
		name := path.Base(args[0])
		names := func(r policy.Rule) bool { return strings.HasPrefix(r.Pattern+" ", name+" ") }
		if slices.ContainsFunc(rules.Allow, names) {
			args = append([]string{name}, args[1:]...)
		}
		d := rules.policy.Command(policy.Command{Args: args})
		if d.Verdict == policy.Deny && d.Reason == policy.DisallowedCmd {
			return Decision{Verdict: DenyCommand, Detail: d.Detail, FixHints: []string{d.Suggestion}}
		}
	}
	return Decision{Allowed: true, Verdict: Allow}
}

// commandArgument reads and judges the value of a command argument.
func (w *walker) commandArgument() error {
	// Reading it like any other checks its depth and its encoding.
	start := w.dec.InputOffset()
	w.rule = &argRule{}
	if err := w.value(); err != nil {
		return err
	}
	_, value, _ := bytes.Cut(w.input[start:w.dec.InputOffset()], []byte(":"))
	name, rules := w.printableName(), w.layers.commands(w.layer)
	command, d := rules.judge(name, value)
	if d.Verdict == policy.Allow {
		return nil
	}
	found := rules.finding(name, command, d)
	if d.Verdict == policy.Ask && w.layers.mode(w.layer) == Deny {
		w.asks = append(w.asks, commandAsk{name, command, d.Commands, found.Always})
	}
	w.report(found)
	return nil
}

// A commandAsk is a command argument that needs approval.
type commandAsk struct {
	argument, command string
	parts             []policy.Part
	always            *approval.Grant
}

// judge returns a JSON value as a person should see it, and the verdict on it.
func (r *commandRules) judge(name string, value []byte) (string, policy.Decision) {
	var line string
	if json.Unmarshal(value, &line) == nil { // null leaves it empty
		return line, r.policy.Script(line, "")
	}
	var list []*string
	if len(value) > maxListBytes || json.Unmarshal(value, &list) != nil || len(list) > maxListItems ||
		slices.Contains(list, nil) {
		return "", policy.Decision{
			Verdict:    policy.Deny,
			Detail:     fmt.Sprintf("It is neither a string nor a list of up to %d strings and 1 MiB.", maxListItems),
			Suggestion: "Send the command line as one string.",
		}
	}
	items, quoted := make([]string, len(list)), make([]string, len(list))
	for i, item := range list {
		items[i] = *item
		quoted[i], _ = syntax.Quote(*item, syntax.LangBash) // it fails only on a NUL, which is denied
	}

	// A tool may run a list as it is, or join it and hand that to a shell.
	if !holdsLines(name, items) {
		joined := r.policy.Script(strings.Join(items, " "), "")
		d := r.policy.Command(policy.Command{Args: items})
		if d.Verdict == policy.Allow && joined.Verdict == policy.Deny {
			joined.Detail = "Joined with spaces, as the tool may do, the list is refused. " + joined.Detail
			joined.Suggestion = "Send the command line as one string, with its words quoted."
		}
		return strings.Join(quoted, " "), strictest(d, joined)
	}
	lines := strings.Join(items, "\n")
	d := r.policy.Script(lines, "")
	for _, item := range items {
		if d.Verdict != policy.Deny {
			d = strictest(d, r.policy.Script(item, ""))
		}
	}
	return lines, d
}

// holdsLines tells a list of command lines from the words of one command.
func holdsLines(name string, items []string) bool {
	name = strings.ToLower(name)
	plural := slices.ContainsFunc([]string{"commands", "cmds", "scripts", "lines", "steps"},
		func(word string) bool { return strings.Contains(name, word) })
	return plural || len(items) > 0 && strings.ContainsAny(items[0], " \t\n")
}

// strictest returns the stricter of two decisions, with the parts of both.
func strictest(a, b policy.Decision) policy.Decision {
	a.Commands = append(a.Commands, b.Commands...)
	if a.Verdict == policy.Allow || a.Verdict == policy.Ask && b.Verdict == policy.Deny {
		b.Commands = a.Commands
		return b
	}
	return a
}

func (r *commandRules) finding(name, command string, d policy.Decision) Decision {
	// The policy names the program or rule at fault, which may be all there is.
	if whole := "`" + strings.TrimSpace(command) + "`"; strings.Contains(d.Detail, whole) {
		d.Detail = strings.NewReplacer("The rule "+whole, "A rule", whole, "it").Replace(d.Detail)
		d.Suggestion = strings.Replace(d.Suggestion, "add "+whole, "add it", 1)
	}
	found := Decision{Verdict: DenyCommand, Argument: name, FixHints: []string{d.Suggestion}, Always: r.grant(name, d)}
	if d.Verdict == policy.Ask {
		found.Verdict = AskCommand
		found.Detail = fmt.Sprintf("argument %q holds a command that needs approval. %s", name, d.Detail)
		return found
	}
	found.Detail = fmt.Sprintf("argument %q holds a command that is not allowed. %s", name, d.Detail)
	switch {
	case d.Reason != policy.DisallowedCmd:
	case r.deniesAll():
		found.FixHints = append(found.FixHints,
			"No command is allowed yet. The user can set `commands: {profile: open}` beside command_args.")
	case len(r.Allow) > 0 && r.fallback() != policy.Allow:
		var patterns []string
		for _, rule := range r.Allow[:min(len(r.Allow), maxListed)] {
			patterns = append(patterns, "`"+rule.Pattern+"`")
		}
		if len(r.Allow) > maxListed {
			patterns = append(patterns, "and more")
		}
		found.FixHints = append(found.FixHints, "Allowed commands: "+strings.Join(patterns, ", ")+".")
	}
	return found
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
		case p.Unknown || p.Rule == "" || slices.ContainsFunc(r.Deny, decided):
			return nil
		case strings.ContainsAny(p.Rule, `*?[\'"…`) && !slices.ContainsFunc(r.Ask, decided):
			return nil // as a pattern, this program's name would match others
		}
		grant.Allow = append(grant.Allow, p.Rule)
	}
	if len(grant.Allow) == 0 {
		return nil
	}
	return grant
}

// question gathers the asks of one call. It offers a rule only if that would answer them all.
func question(asks []commandAsk) *approval.Question {
	q := &approval.Question{Always: new(approval.Grant)}
	var commands []string
	seen := map[approval.Part]bool{}
	for _, a := range asks {
		if len(asks) > 1 {
			a.command = "# " + a.argument + "\n" + a.command
		}
		commands = append(commands, a.command)
		if a.always == nil || q.Always == nil {
			q.Always = nil
		} else {
			q.Always.CommandArgs = append(q.Always.CommandArgs, a.argument)
			q.Always.Allow = slices.Compact(slices.Sorted(slices.Values(append(q.Always.Allow, a.always.Allow...))))
		}
		for _, p := range a.parts {
			part := approval.Part{Command: p.Command, Rule: p.Rule, Why: p.Detail}
			q.OnceOnly = q.OnceOnly || p.Verdict == policy.Ask && p.Unknown
			if p.Verdict == policy.Ask && !seen[part] {
				seen[part], q.Parts = true, append(q.Parts, part)
			}
		}
	}
	q.Command = strings.Join(commands, "\n")
	return q
}
