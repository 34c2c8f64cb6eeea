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
func (j *judge) restrict(t target, facts *program.Facts) finding {
	denied, deny := j.restricting(j.deny, t, facts)
	if deny == argv.Yes {
		return byRule(denied, Deny)
	}
	asked, ask := j.restricting(j.ask, t, facts)
	switch {
	case j.mode == Remote && deny != argv.No:
		// Approval never overrides a deny, and nothing will tell later whether this is one.
		f := mayMatch(denied.Pattern)
		f.Verdict, f.reason = Deny, DisallowedArg
		f.suggestion = "Write the arguments out, with no variables, substitutions or globs."
		return f
	case deny == argv.Maybe:
		// The key is not the rule's own: approving a doubt must not approve the rule.
		f := mayMatch(denied.Pattern)
		f.Rule = show(t.name) + " …"
		return f
	case ask == argv.Yes:
		f := byRule(asked, Ask)
		// An approval under "git" or "*" must not carry over to "git push".
		if facts.Class > program.Run && asked.size < facts.Size {
			f.Rule = show(facts.Name)
		} else if asked.name.Wild() {
			f.Rule = show(strings.Join(append([]string{t.name}, asked.words...), " "))
		}
		return f
	case ask == argv.Maybe, j.mode == Remote && ask == argv.Later:
		return mayMatch(asked.Pattern)
	}
	return finding{}
}

// restricting returns the best match among rules, trying each reading of the operands.
func (j *judge) restricting(rules []rule, t target, facts *program.Facts) (*rule, argv.Match) {
	best, how := bestMatch(rules, t, facts.Args, true)
	for _, operands := range facts.Also {
		if len(rules) == 0 || !j.charge(len(facts.Args.Options)) {
			break
		}
		if r, m := bestMatch(rules, t, &argv.Args{Options: facts.Args.Options, Operands: operands}, true); m > how {
			best, how = r, m
		}
	}
	return best, how
}

// decide gives the verdict on a command itself, apart from its paths and what
// it starts. The verdict is empty if there is nothing to say.
func (j *judge) decide(c call, t target, facts *program.Facts) finding {
	if t.name == "sinkguard" {
		return finding{
			Part:   Part{Verdict: Deny, Rule: t.name, Detail: "Commands may not run sinkguard itself."},
			reason: DisallowedCmd, suggestion: "Ask the user to run it in their own terminal.", explicit: true,
		}
	}
	if c.kind == program.Fallback {
		return j.restrict(t, facts)
	}
	own := j.permit(c, t, facts)
	if f := j.restrict(t, facts); f.Verdict != "" &&
		(f.Verdict == Deny || own.Verdict != Deny || own.byDefault && f.explicit) {
		return f
	}
	if c.kind != program.Certain && (own.Verdict == Allow || own.byDefault) {
		return finding{}
	}
	if own.Verdict == Ask && !own.Unknown {
		if c.found != "" && !strings.Contains(c.words[0].Text, "/") {
			own.Rule = show(facts.Name) // as it was before PATH was searched
		}
		own.Unknown = facts.OpenName || t.place == inWorkspace && t.path == ""
	}
	return own
}

// downloads are the network clients that act on no account of the user's.
var downloads = []string{"curl", "wget", "http", "https", "git clone", "git fetch", "git pull", "git ls-remote"}

// permit applies the profile, the user's allow rules and the default.
func (j *judge) permit(c call, t target, facts *program.Facts) finding {
	form := j.form(c, t, facts)
	named := t
	if c.kind != program.Certain || t.place == inWorkspace && form.Class > program.Run {
		// What restricts a program by its name alone is lifted by that name too.
		named.place = installed
	}
	allowed, match := bestMatch(j.allow, named, facts.Args, false)
	lifted := func(c program.Case) bool {
		return slices.ContainsFunc(j.allow, func(r rule) bool {
			return r.match(named, facts.Args, false) == argv.Yes && r.outranks(c)
		})
	}

	v := j.verdict(t.name, form.Class)
	if v == Ask && j.hasHosts && (form.Class == program.Install || slices.Contains(downloads, form.Name)) {
		v = Allow
	}
	if j.profile.pipesOnly && t.place != installed {
		v = ""
	} else if j.profile.pipesOnly && v != "" && facts.Starts() {
		form.Size, v = form.Size+1, Deny
	}
	if form.Class == program.Run && c.kind != program.Certain {
		return finding{} // the program that starts it has had that verdict
	}
	if form.Class == program.Run && v == Ask {
		form.Size, form.Verb = 0, false // whoever allows a tool allows its ordinary work
	}
	if (v == Ask || v == Deny) && !lifted(form) {
		return j.restriction(form, v)
	}
	if d := facts.Doubt; d != nil && j.verdict(t.name, d.Class) != "" && !lifted(*d) {
		return mayMatch(d.Name)
	}
	switch {
	case match == argv.Yes:
		return byRule(allowed, Allow)
	case v == Allow:
		return finding{Part: Part{Verdict: Allow, Rule: form.Name}}
	case form.Class == program.Neutral && j.needsNoRule(t, facts):
		return finding{}
	}
	f := j.unmatched(form.Name, "No rule allows "+quote(form.Name)+".")
	f.byDefault = true
	return f
}

// form returns the row of the program tables, such as "git push", that the profile
// applies to. Approvals are kept under its name.
func (j *judge) form(c call, t target, facts *program.Facts) program.Case {
	form := facts.Case
	if form.Class == program.Install && facts.Local != "" && j.hasNodeTool(facts.Local) {
		facts.Class, form.Class = program.Run, program.Run
	}
	form.Name = show(form.Name)
	if t.place == installed && c.kind < program.Namesake {
		return form
	}
	// A project's own "service" or "host" is no system tool, but its "pip install" is one.
	if form.Class == program.Install || form.Class > program.Run && form.Size > 0 ||
		t.place == elsewhere && form.Class > program.Run {
		return form
	}
	form = program.Case{Class: program.Run, Name: show(c.words[0].Text)}
	if rel, ok := workspace.Rel(j.root, filepath.Clean(t.path)); ok {
		form.Name = show("./" + rel)
	}
	if t.place == elsewhere {
		form.Class = program.Unknown
	}
	return form
}
