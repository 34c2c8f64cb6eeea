package policy

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// Started judges a program that another one is starting, such as make. Args[0]
// is its file as that one named it, and Path the file with symlinks resolved.
//
// The verdict is Deny by a deny rule, or by the profile for a command that gains
// privilege or administers the system. Otherwise it is Allow: a build runs many
// programs that no rule knows, and nobody can be asked in the middle of one.
// Wrappers are not followed, since what they start comes here in its turn.
func (p *Policy) Started(c Command) Decision {
	d := p.started(c)
	if len(c.Args) == 0 || d.Verdict == Deny {
		return d
	}
	// Git takes the verb from its own name, and starts nothing more that would come here.
	if verb, ok := strings.CutPrefix(baseName(c.Args[0]), "git-"); ok {
		c.Args = slices.Concat([]string{"git", verb}, c.Args[1:])
		return p.started(c)
	}
	return d
}

func (p *Policy) started(c Command) Decision {
	j := p.newJudge(c.Dir)
	j.expanded = true
	if len(c.Args) == 0 {
		return j.decision()
	}
	spelled := call{words: argv.Literal(c.Args...)}
	t := j.locate(spelled)
	facts := program.Lookup(t.name).Inspect(t.name, spelled.words[1:])
	f := j.decide(spelled, t, facts)
	if !f.explicit && (f.byDefault || facts.Class != program.Admin) {
		f = finding{}
	}
	// A link does not hide a program from the user's rules. The profile goes by
	// the name alone: many harmless tools are links to one that can do more.
	if actual := baseName(c.Path); f.Verdict != Deny && actual != t.name {
		f = j.restrict(target{name: actual, path: c.Path}, program.Lookup(actual).Inspect(actual, spelled.words[1:]))
	}
	if f.Verdict == Deny {
		f.Command = spelled.String()
		j.add(f)
	}
	return j.decision()
}
