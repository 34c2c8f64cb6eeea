package policy

import (
	"os"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/rules/variable"
)

// knownVariables returns the values that HOME and TMPDIR start with. The second is needed
// only where nothing will see the expanded words.
func (p *Policy) knownVariables(sh Shell) (known argv.Reader) {
	changed := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return isKnownVariable(name)
	}
	if p.mode == Remote && !p.strictRemote() {
		return argv.Reader{Home: "~"} // only a program's name counts, whatever its directory
	}
	if p.mode == Remote || slices.ContainsFunc(sh.Env, changed) || slices.ContainsFunc(sh.Vars, changed) {
		return known
	}
	const splitting = " \t\n*?["
	if home, _ := os.UserHomeDir(); !strings.ContainsAny(home, splitting) { // without one, a tilde stays unknown
		known.Home = home
	}
	if p.noListener && !strings.ContainsAny(sh.Temp, splitting) {
		known.Temp = sh.Temp
	}
	return known
}

func isLocalURL(value argv.Word) bool {
	return strings.Contains(value.Text, ":") && program.IsLoopback(value)
}

func isKnownVariable(name string) bool { return name == "HOME" || name == "TMPDIR" || name == "IFS" }

// maySetKnown reports whether a builtin may change a known variable with no assignment in view.
func (j *judge) maySetKnown(facts *program.Facts) bool {
	if !facts.Program.IsBuiltin() || facts.Name == "echo" || facts.Name == "printf" {
		return false
	}
	sources := facts.File != nil && j.noListener && j.mode != Remote
	return sources || slices.ContainsFunc(facts.Args.Words, func(w argv.Word) bool {
		return isKnownVariable(w.Text) || w.Open && facts.Name == "unset"
	})
}

// assignWord is assign for a name that may come from an expansion.
func (j *judge) assignWord(a program.Assignment) {
	if !a.Name.Open {
		j.assign(a.Name.Text, a.Value)
		return
	}
	j.setsKnown, j.setsPath, j.changes = true, true, true
	if j.strictRemote() {
		j.cannotFollow(show(a.Name.String()+"=…"), evaluatesAssignment)
	}
	if text := show(a.Name.String() + "="); a.Name.Final {
		j.cannotFollow(text, "the variable's name comes from an expansion")
	} else {
		j.active(text, "assignment")
	}
}

// assign judges setting a variable. One that changes what code programs load
// would carry an allow over to that code, so it needs a verdict of its own.
func (j *judge) assign(element string, value argv.Word) {
	name, _, indexed := strings.Cut(element, "[")
	if j.strictRemote() && (indexed || slices.Contains(integers, name) && !isNumber(value)) {
		j.cannotFollow(show(element+"=…"), evaluatesAssignment)
	}
	shown, effect := show(name+"=…"), variable.EffectOf(name) // the value may be a secret
	j.setsKnown, j.localURL = j.setsKnown || isKnownVariable(name), j.localURL || isLocalURL(value)
	j.setsPath = j.setsPath || effect == variable.Lookups || effect == variable.Loads
	match := func(r *rule) argv.Match {
		if r.value == nil || !r.name.Matches(name) {
			return argv.No
		}
		return r.value.Match(value)
	}
	j.add(shown, j.restrictVariable(match))
	if isConnection(value) && j.mode != Remote && !j.expanded {
		j.open(value, false) // bash opens no file for it, so a redirection to the variable is not seen
	}
	if effect == variable.None && variable.Redirects(name) {
		j.active(shown, name+"=*")
	}
	if effect == variable.None || effect == variable.Names && !value.Open && variable.Inert(value.Text) {
		return
	}
	j.changes = true
	switch _, allowed := bestMatch(j.allow, match); {
	case allowed == argv.Yes:
		j.active(shown, name+"=*")
	case effect == variable.Names:
		j.depth++
		j.line(shown, argv.Join([]argv.Word{value, {Text: `"$@"`}}), false)
		j.depth--
	case name == "BASH_ENV" && j.noListener && j.mode != Remote && j.restricts():
		j.cannotFollow(shown, "nothing would hold that file's commands to the user's rules")
	case name == "PS4":
		// A tracing shell expands it as a prompt.
		if value.Final || strings.Contains(value.Text, "$(") || strings.ContainsAny(value.Text, "`\\") {
			j.cannotFollow(shown, "a shell runs the substitutions in it")
		}
	case (effect == variable.Tunes || effect == variable.Lookups && j.inKept) && j.runsAnyCode(), j.fallback == Allow:
		j.active(shown, name+"=*")
	default:
		f := j.unmatched(name+"=*",
			"Setting "+quote(name)+" changes what code a command loads, so the command's allow does not cover it.")
		f.suggestion = "Leave " + quote(name) + " as it is, and call the program by its path. " + f.suggestion
		j.add(shown, f)
	}
}

// restrictVariable applies the user's deny and ask rules to an assignment.
func (j *judge) restrictVariable(match func(*rule) argv.Match) (f finding) {
	least := argv.Maybe
	if j.noRecheck {
		least = argv.Later
	}
	if r, m := bestMatch(j.deny, match); m == argv.Yes {
		f = r.finding(Deny)
	} else if m >= least {
		if f = mayMatch(r.Pattern); j.mode == Remote {
			f.Verdict, f.reason = Deny, DisallowedArg
		}
	} else if r, m := bestMatch(j.ask, match); m >= least {
		f = r.finding(Ask)
	}
	return f
}
