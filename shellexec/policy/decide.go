package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// restrict applies the user's deny and ask rules. The verdict is empty if none matches.
func (j *judge) restrict(c *call) finding {
	if !j.restricts() || !j.charge(len(c.facts.Also)*len(c.facts.Args.Options)) {
		return finding{}
	}
	least := argv.Maybe
	if j.mode == Remote || c.facts.Program.IsBuiltin() && c.facts.Class != program.Neutral {
		least = argv.Later // it is not seen once its words are expanded, so the rules must settle it now
	}
	match := func(r *rule) argv.Match {
		m := r.match(c.target, &c.facts.Args, true)
		for _, operands := range c.facts.Also {
			m = max(m, r.match(c.target, &argv.Args{Options: c.facts.Args.Options, Operands: operands}, true))
		}
		return m
	}
	denied, deny := bestMatch(j.deny, match)
	switch asked, ask := bestMatch(j.ask, match); {
	case deny == argv.Yes:
		return denied.finding(Deny)
	case deny >= least && j.mode == Remote:
		// Approval never overrides a deny, and nothing will tell later whether this is one.
		f := mayMatch(denied.Pattern)
		f.Verdict, f.reason = Deny, DisallowedArg
		f.suggestion = "Write the arguments out, with no variables, substitutions or globs."
		return f
	case deny >= least:
		// The key is not the rule's own: approving a doubt must not approve the rule.
		f := mayMatch(denied.Pattern)
		f.Rule = show(c.name) + " …"
		return f
	case ask == argv.Yes:
		f := asked.finding(Ask)
		// An approval under "git" or "*" must not carry over to "git push".
		if c.facts.Class > program.Run && asked.size < c.facts.Size ||
			c.facts.Drastic != "" && asked.size == c.facts.Size {
			f.Rule = show(c.facts.Name) + c.facts.Drastic
		} else if asked.name.Wild() {
			f.Rule = show(strings.Join(append([]string{c.name}, asked.words...), " "))
		}
		return f
	case ask >= least:
		return mayMatch(asked.Pattern)
	}
	return finding{}
}

// decide gives the verdict on a command itself, apart from its paths and what
// it starts. The verdict is empty if there is nothing to say.
func (j *judge) decide(c *call) finding {
	if c.name == "sinkguard" {
		f := found(Deny, c.name, "Commands may not run sinkguard itself.",
			"Ask the user to run it in their own terminal.")
		f.explicit = true
		return f
	}
	if c.kind == program.Fallback {
		return j.restrict(c)
	}
	own := j.permit(c)
	if f := j.restrict(c); f.Verdict != "" &&
		(f.Verdict == Deny || own.Verdict != Deny || own.byDefault && f.explicit) {
		return f
	}
	if c.kind != program.Certain && (own.Verdict == Allow || own.byDefault) {
		return finding{}
	}
	if own.Verdict == Ask && !own.Unknown {
		if c.found != "" && !strings.Contains(c.words[0].Text, "/") {
			own.Rule = show(c.facts.Name) + c.facts.Drastic // as it was before PATH was searched
		}
		own.Unknown = c.facts.OpenName || c.place == inWorkspace && c.path == ""
	}
	return own
}

// downloads are the network clients that act on no account of the user's.
var downloads = []string{"curl", "wget", "http", "https", "git clone", "git fetch", "git pull", "git ls-remote"}

// permit applies the profile, the user's allow rules and the default.
func (j *judge) permit(c *call) finding {
	form := j.form(c)
	named := c.target
	if c.kind != program.Certain || c.place == inWorkspace && form.Class > program.Run {
		// What restricts a program by its name alone is lifted by that name too.
		named.place = installed
	}
	match := func(r *rule) argv.Match { return r.match(named, &c.facts.Args, false) }
	lifted := func(form program.Case) bool {
		return slices.ContainsFunc(j.allow, func(r rule) bool { return r.outranks(form) && match(&r) == argv.Yes })
	}

	v := j.verdict(c.name, form.Class)
	if v == Ask && j.hasHosts && (form.Class == program.Install || slices.Contains(downloads, form.Name)) {
		v = Allow
	}
	if j.profile.pipesOnly && c.place != installed {
		v = ""
	} else if j.profile.pipesOnly && v != "" && c.facts.Starts() {
		form.Size, v = form.Size+1, Deny
	}
	if form.Class == program.Run && c.kind != program.Certain {
		return finding{} // the program that starts it has had that verdict
	}
	if form.Class == program.Run && v == Ask {
		form.Size, form.Verb = 0, false // whoever allows a tool allows its ordinary work
	}
	if (v == Ask || v == Deny) && !lifted(form) {
		form.Name += c.facts.Drastic
		return j.restriction(form, v)
	}
	if d := c.facts.Doubt; d != nil && j.verdict(c.name, d.Class) != "" && !lifted(*d) {
		return mayMatch(d.Name)
	}
	switch allowed, how := bestMatch(j.allow, match); {
	case how == argv.Yes:
		return allowed.finding(Allow)
	case v == Allow:
		return found(Allow, form.Name, "", "")
	case form.Class == program.Neutral && j.needsNoRule(c):
		return finding{}
	}
	f := j.unmatched(form.Name, "No rule allows "+quote(form.Name)+".")
	f.byDefault = true
	return f
}

// form returns the row of the program tables, such as "git push", that the profile
// applies to. Approvals are kept under its name.
func (j *judge) form(c *call) program.Case {
	form := c.facts.Case
	form.Name = show(form.Name)
	if c.place == installed && c.kind < program.Namesake {
		return form
	}
	// A project's own "service" or "host" is no system tool, but its "pip install" is one.
	if form.Class == program.Install || form.Class > program.Run && form.Size > 0 ||
		c.place == elsewhere && form.Class > program.Run {
		return form
	}
	form = program.Case{Class: program.Run, Name: show(c.words[0].Text)}
	if rel, ok := workspace.Rel(j.root, filepath.Clean(c.path)); ok {
		form.Name = show("./" + rel)
	}
	if c.place == elsewhere {
		form.Class = program.Unknown
	}
	return form
}
