package sink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	maxRulesNamed = 20      // allow rules that a refusal names
	maxListItems  = 1000    // of a command argument that is a list
	maxListBytes  = 1 << 20 // of such a list, as JSON
)

// commandRules are [Commands], compiled.
type commandRules struct {
	source  Commands
	policy  *policy.Policy
	allowed string // a hint that names the allow rules; may be empty
}

func newCommandRules(c Commands) (*commandRules, error) {
	p, err := policy.New(policy.Config{Profile: c.Profile, Mode: policy.Remote, Allow: c.Allow, Ask: c.Ask,
		Deny:    c.Deny,
		Default: c.Default})
	if err != nil {
		return nil, err
	}
	rules := &commandRules{policy: p, source: Commands{
		Profile: c.Profile, Default: c.Default,
		Allow: slices.Clone(c.Allow), Ask: slices.Clone(c.Ask), Deny: slices.Clone(c.Deny),
	}}
	if c.deniesAll() {
		rules.allowed = "No command is allowed yet. The user can set `commands: {profile: open}` beside command_args."
	}
	if len(c.Allow) == 0 || c.fallback() == policy.Allow {
		return rules, nil
	}
	var patterns []string
	for _, r := range c.Allow[:min(len(c.Allow), maxRulesNamed)] {
		patterns = append(patterns, "`"+r.Pattern+"`")
	}
	if len(c.Allow) > maxRulesNamed {
		patterns = append(patterns, "and more")
	}
	rules.allowed = "Allowed commands: " + strings.Join(patterns, ", ") + "."
	return rules, nil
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
	rules, err := newCommandRules(Commands{})
	if err != nil {
		panic(err) // the config is a constant
	}
	return rules
})

func (l *layer) compileCommands() (err error) {
	if l.Commands == nil {
		return nil
	}
	l.commands, err = newCommandRules(*l.Commands)
	if bad, ok := errors.AsType[*policy.ConfigError](err); ok {
		located := l.errorf("commands", "%v", bad.Err)
		located.Path = append(located.Path, bad.Key)
		return located
	}
	return err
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
		near := slices.DeleteFunc(slices.Clone(g.layers), func(other *layer) bool { return !l.mayOverlap(other) })
		if i := slices.Index(near, l); i >= 0 && near.mode(i) == Deny && near.commands(i).source.deniesAll() {
			arguments = append(arguments, l.CommandArgs...)
		}
	}
	return arguments
}

// CheckProgram judges a program that the server is about to start, by the first rules
// with [OpenProfile], which do not see what a shell or an interpreter reads from its
// input or a file. The verdict is [Allow] or [DenyCommand].
func (g *Guard) CheckProgram(args []string) Decision {
	i := slices.IndexFunc(g.layers, func(l *layer) bool {
		return l.commands != nil &&
			l.commands.source.Profile == OpenProfile
	})
	if i >= 0 && g.layers.mode(i) == Deny && g.layers[i].commands.source.fallback() == policy.Allow {
		d := g.layers[i].commands.policy.Command(policy.Command{Args: args})
		if d.Verdict == policy.Deny && d.Reason == policy.DisallowedCmd {
			return Decision{Verdict: DenyCommand, Detail: d.Detail, FixHints: []string{d.Suggestion}}
		}
	}
	return Decision{Allowed: true, Verdict: Allow}
}

// A commandAsk is a command argument that needs approval.
type commandAsk struct {
	argument string
	command  string
	parts    []policy.Part
}

// commandArgument reads and judges the value of a command argument.
func (w *walker) commandArgument(key []byte) error {
	// Reading it like any other checks its depth and its encoding.
	start := int(w.dec.InputOffset())
	w.rule = readOnlyRule
	if err := w.child(step{key: key}); err != nil {
		return err
	}
	value := w.input[start:w.dec.InputOffset()]
	value = value[slices.Index(value, ':')+1:]

	name, rules := w.printableKey(key), w.layers.commands(w.layer)
	command, d := rules.judge(name, value)
	if d.Verdict == policy.Allow {
		return nil
	}
	if d.Verdict == policy.Ask && w.layers.mode(w.layer) == Deny {
		w.asks = append(w.asks, commandAsk{name, command, d.Commands})
	}
	w.report(rules.finding(name, command, d))
	return nil
}

var readOnlyRule = &argRule{}

// judge returns a JSON value as a person should see it, and the verdict on it.
func (r *commandRules) judge(name string, value []byte) (string, policy.Decision) {
	var line string
	if json.Unmarshal(value, &line) == nil { // null leaves it empty
		return line, r.policy.Script(line, "")
	}
	var list []any
	if len(value) > maxListBytes || json.Unmarshal(value, &list) != nil || len(list) > maxListItems {
		return "", notACommand
	}
	items := make([]string, len(list))
	for i, item := range list {
		var ok bool
		if items[i], ok = item.(string); !ok {
			return "", notACommand
		}
	}

	// A tool may run a list as it is, or join it and hand that to a shell.
	if !holdsLines(name, items) {
		joined := r.policy.Script(strings.Join(items, " "), "")
		d := r.policy.Command(policy.Command{Args: items})
		if d.Verdict == policy.Allow && joined.Verdict == policy.Deny {
			joined.Detail = "Joined with spaces, as the tool may do, the list is refused. " + joined.Detail
			joined.Suggestion = "Send the command line as one string, with its words quoted."
		}
		return quoteWords(items), strictest(d, joined)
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

var notACommand = policy.Decision{
	Verdict:    policy.Deny,
	Detail:     fmt.Sprintf("It is neither a string nor a list of up to %d strings and 1 MiB.", maxListItems),
	Suggestion: "Send the command line as one string.",
}

// holdsLines tells a list of command lines from the words of one command.
func holdsLines(name string, items []string) bool {
	name = strings.ToLower(name)
	plural := slices.ContainsFunc([]string{"commands", "cmds", "scripts", "lines", "steps"},
		func(word string) bool { return strings.Contains(name, word) })
	return plural || len(items) > 0 && strings.ContainsAny(items[0], " \t\n")
}

func quoteWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i], _ = syntax.Quote(word, syntax.LangBash) // it fails only on a NUL, which is denied
	}
	return strings.Join(quoted, " ")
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
	if r.allowed != "" && d.Reason == policy.DisallowedCmd {
		found.FixHints = append(found.FixHints, r.allowed)
	}
	return found
}

// question gathers the asks of one call.
func question(asks []commandAsk) *approval.Question {
	q := &approval.Question{}
	var commands []string
	seen := map[approval.Part]bool{}
	for _, a := range asks {
		if len(asks) > 1 {
			a.command = "# " + a.argument + "\n" + a.command
		}
		commands = append(commands, a.command)
		for _, p := range a.parts {
			if p.Verdict != policy.Ask {
				continue
			}
			q.OnceOnly = q.OnceOnly || p.Unknown
			if part := (approval.Part{Command: p.Command, Rule: p.Rule, Why: p.Detail}); !seen[part] {
				seen[part] = true
				q.Parts = append(q.Parts, part)
			}
		}
	}
	q.Command = strings.Join(commands, "\n")
	return q
}
