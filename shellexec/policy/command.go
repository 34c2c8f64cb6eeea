package policy

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// call is a command to judge.
type call struct {
	words  []argv.Word
	found  string // the file that the name resolved to, if that is known
	direct bool   // the shell itself looks the name up, so it may be a function
	kind   program.Kind
}

// String shows the start of the command, quoted where that helps to read it.
func (c call) String() string {
	var b strings.Builder
	for i, w := range c.words {
		if i > 0 {
			b.WriteByte(' ')
		}
		s := w.String()
		if s = s[:min(len(s), 2*maxShown)]; s == "" || strings.ContainsAny(s, " \t\n;|&<>") {
			s = "'" + s + "'"
		}
		if b.WriteString(s); b.Len() > maxShown {
			break
		}
	}
	return show(b.String())
}

func (j *judge) command(c call) {
	if !j.count(c) {
		return
	}
	c.kind = max(c.kind, j.minKind)
	if name := c.words[0]; name.Open {
		if c.kind == program.Certain || name.Final {
			j.cannotFollow(c.String(), "the program's name comes from an expansion")
		} else {
			j.active(c.String(), "expansion")
		}
		return
	}
	t := j.locate(c)
	facts := program.Lookup(t.name).Inspect(t.name, c.words[1:])
	if facts.IsBuiltin && facts.Class != program.Neutral && !j.noRecheck && len(j.deny)+len(j.ask) > 0 {
		// No builtin is seen once its words are expanded, so the rules must settle it now.
		facts.Args = program.Lookup(t.name).Inspect(t.name, final(c.words[1:])).Args
	}
	if j.callKept(c) || j.isFunction(c, facts) {
		j.callFunction(c, t, facts)
		return
	}
	j.setsKnown = j.setsKnown || j.maySetKnown(facts)
	j.programs = j.programs || !facts.IsBuiltin

	if facts.Loopback != program.Unknown && j.mode == OwnLoopback {
		facts.Class, facts.MayWrite = facts.Loopback, true
	}

	f := j.decide(c, t, facts)
	absent := f.Verdict == Ask && !f.explicit && j.isMissing(c, t, facts)
	inert := t.place == installed && facts.Inert()
	if f.Verdict != "" {
		f.Command, f.Inert = c.String(), inert && !f.Unknown
		if t.place == installed && c.kind < program.Namesake || f.Verdict != Allow {
			f.needs(facts.Class)
			f.GitConfig = f.GitConfig || facts.GitConfig
		}
		if d := facts.Doubt; d != nil && f.Verdict == Ask {
			f.needs(d.Class)
		}
		if absent {
			f.rechecked = !j.noRecheck && !j.expanded
			j.missing = append(j.missing, f)
			return
		}
		j.add(f)
		if f.Verdict == Ask && (f.Network || f.GitConfig) && j.mode != Remote && j.runsOtherCode(c, t, facts) {
			j.active(f.Command, "other code")
		}
	} else if !inert && c.kind == program.Certain {
		j.active(c.String(), show(t.name))
	}
	j.RunsCode = j.RunsCode || t.place != installed || facts.File != nil ||
		facts.Class == program.Unknown || facts.Class == program.Install ||
		facts.Class == program.Run && t.name != "git"
	reads := facts.Class == program.Neutral || facts.Class == program.Read
	j.changes = j.changes || !reads || facts.MayWrite || t.place != installed

	before := j.Verdict
	j.depth++
	if j.strictRemote() {
		j.followRemote(c, t, facts)
	}
	if t.place == installed || j.mode == Remote {
		j.follow(c, facts)
	} else {
		j.followFile(c, t, facts)
	}
	j.depth--
	if j.mode == Remote && before != Deny && j.Verdict == Deny && readsTwoWays(t, facts) {
		j.Suggestion = "Some kinds of su take a -c or -s after the command as their own, and run its value. " +
			"Quote the whole command: `su 0 sh -c 'COMMAND'` or `su -c 'COMMAND'`."
	}
}

// final returns words marked as never judged again.
func final(words []argv.Word) []argv.Word {
	words = slices.Clone(words)
	for i := range words {
		words[i].Final = words[i].Open
	}
	return words
}

// runsOtherCode reports whether more than the installed program stands behind a
// rule's name, as in "./git push" and "git --git-dir=x push".
func (j *judge) runsOtherCode(c call, t target, facts *program.Facts) bool {
	if t.place != installed || facts.RunsCode(t.name) {
		return true
	}
	file := j.onPath(t.name)
	return c.found == "" && file != "" && j.inRoot(file)
}

// needs notes what a class of command takes beyond the sandbox's default.
func (p *Part) needs(class program.Class) {
	p.Network = p.Network || class == program.Network || class == program.Install
	p.GitConfig = p.GitConfig || class == program.GitConfig
}
