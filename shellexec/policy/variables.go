package policy

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/rules/variable"
)

// knownVariables returns the values that HOME and TMPDIR start with. The second is needed
// only where nothing will see the expanded words.
func (p *Policy) knownVariables(sh Shell) map[string]string {
	changed := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return isKnownVariable(name)
	}
	if p.mode == Remote || slices.ContainsFunc(sh.Env, changed) {
		return nil
	}
	home, _ := os.UserHomeDir() // without one, a tilde stays unknown
	known := map[string]string{"HOME": home}
	if p.noListener {
		known["TMPDIR"] = sh.Temp
	}
	maps.DeleteFunc(known, func(_, value string) bool { return value == "" || strings.ContainsAny(value, " \t\n*?[") })
	return known
}

func isKnownVariable(name string) bool { return name == "HOME" || name == "TMPDIR" || name == "IFS" }

// maySetKnown reports whether a builtin may change a known variable with no assignment in view.
func (j *judge) maySetKnown(facts *program.Facts) bool {
	if !facts.IsBuiltin || facts.Name == "echo" || facts.Name == "printf" {
		return false
	}
	return facts.File != nil && j.noListener || slices.ContainsFunc(facts.Args.Words, func(w argv.Word) bool {
		return isKnownVariable(w.Text) || w.Open && facts.Name == "unset"
	})
}

// assign judges setting a variable. One that changes what code programs load
// would carry an allow over to that code, so it needs a verdict of its own.
func (j *judge) assign(a program.Assignment) {
	if j.strictRemote() {
		j.assignRemote(a)
	}
	if stem, _, _ := strings.Cut(a.Name.Text, "["); a.Name.Open || isKnownVariable(stem) {
		j.setsKnown = true
	}
	if a.Name.Open {
		if j.changes = true; a.Name.Final {
			j.cannotFollow(show(a.Name.String()+"="), "the variable's name comes from an expansion")
		} else {
			j.active(show(a.Name.String()+"="), "assignment")
		}
		return
	}
	name, _, _ := strings.Cut(a.Name.Text, "[")
	add := func(f finding) {
		f.Command = show(name + "=…") // the value may be a secret
		j.add(f)
	}
	least := argv.Maybe
	if j.noRecheck {
		least = argv.Later
	}
	if r, m := matchVariable(j.deny, name, a.Value); m == argv.Yes {
		add(byRule(r, Deny))
	} else if m >= least {
		f := mayMatch(r.Pattern)
		if j.mode == Remote {
			f.Verdict, f.reason = Deny, DisallowedArg
		}
		add(f)
	} else if r, m := matchVariable(j.ask, name, a.Value); m >= least {
		add(byRule(r, Ask))
	}

	if isConnection(a.Value) && j.mode != Remote && !j.expanded {
		j.open(a.Value, false) // bash opens no file for it, so a redirection to the variable is not seen
	}

	effect := variable.EffectOf(name)
	if effect == variable.None && variable.Redirects(name) {
		j.active(show(name+"=…"), name+"=*")
	}
	if effect == variable.None || effect == variable.Names && !a.Value.Open && variable.Inert(a.Value.Text) {
		return
	}
	j.changes = true
	if _, m := matchVariable(j.allow, name, a.Value); m == argv.Yes {
		j.active(show(name+"=…"), name+"=*")
		return
	}
	switch {
	case effect == variable.Names:
		j.depth++
		j.line(show(name+"=…"), argv.Join([]argv.Word{a.Value, {Text: `"$@"`}}), false)
		j.depth--
	case name == "BASH_ENV" && j.noListener && j.mode != Remote && len(j.deny)+len(j.ask) > 0:
		j.cannotFollow("BASH_ENV=…", "nothing would hold that file's commands to the user's rules")
	case name == "PS4":
		// A tracing shell expands it as a prompt.
		if v := a.Value; v.Final || strings.Contains(v.Text, "$(") || strings.ContainsAny(v.Text, "`\\") {
			j.cannotFollow("PS4=…", "a shell runs the substitutions in it")
		}
	case (effect == variable.Tunes || effect == variable.Lookups && j.inKept) && j.runsAnyCode(), j.fallback == Allow:
		j.active(show(name+"=…"), name+"=*")
	default:
		f := j.unmatched(name+"=*", "Setting "+quote(name)+" changes what code a command loads, so the command's "+
			"allow does not cover it.")
		f.suggestion = "Leave " + quote(name) + " as it is, and call the program by its path. " + f.suggestion
		add(f)
	}
}

// inherit judges the variables that a program is about to inherit.
func (j *judge) inherit(env []string) {
	j.inheritFunctions(env)
	for _, pair := range env {
		if _, _, ok := exportedFunction(pair); ok {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		// Where workspace programs run anyway, a PATH from a sourced file, such as
		// a virtual environment's, opens nothing: the program found is judged by its place.
		if name == "PATH" && j.runsAnyCode() {
			continue
		}
		j.assign(program.Assignment{Name: argv.Word{Text: name}, Value: argv.Word{Text: value}})
	}
}
