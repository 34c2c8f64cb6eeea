package policy

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// profile is a built-in set of rules, given by class of command.
type profile struct {
	name     string
	fallback Verdict
	classes  map[program.Class]Verdict // a class that is left out gets the default
	// unconfinedRun replaces the verdict on code that no sandbox would confine.
	unconfinedRun Verdict

	readOnly  bool
	pipesOnly bool
	programs  []string // if set, the profile knows no others
}

var profiles = map[string]*profile{
	"workspace": {
		name: "workspace", fallback: Ask, unconfinedRun: Ask,
		classes: map[program.Class]Verdict{
			program.Read: Allow, program.Write: Allow, program.Run: Allow,
			program.GitConfig: Ask, program.Network: Ask, program.Install: Ask,
			program.Admin: Deny,
		},
	},
	"readonly": {
		name: "readonly", fallback: Ask, unconfinedRun: Deny, readOnly: true,
		classes: map[program.Class]Verdict{
			program.Read: Allow,
			program.Run:  Ask, program.Network: Ask,
			program.Write: Deny, program.GitConfig: Deny, program.Install: Deny, program.Admin: Deny,
		},
	},
	"pipeline": {
		name: "pipeline", fallback: Deny, unconfinedRun: Deny, pipesOnly: true,
		programs: strings.Fields("tail rg awk sed tr jq wc tee fd fdfind ls head sort cd pwd"),
		classes:  map[program.Class]Verdict{program.Read: Allow, program.Write: Deny, program.Run: Deny},
	},
	"none": {name: "none", fallback: Ask},
}

// verdict returns what the profile says of a class of use of the named program, or "".
func (p *Policy) verdict(name string, class program.Class) Verdict {
	prof := p.profile
	switch {
	case prof.programs != nil && !slices.Contains(prof.programs, name):
		return ""
	case prof.pipesOnly && name == "tee":
		return Allow
	case class == program.Run && p.mode == Unconfined:
		return prof.unconfinedRun
	}
	return prof.classes[class]
}

// runsAnyCode reports whether the profile lets code in the workspace run unprompted.
func (p *Policy) runsAnyCode() bool { return p.verdict("", program.Run) == Allow }

// classPhrases completes a sentence that starts with a command.
var classPhrases = map[program.Class]string{
	program.Write:     "changes files",
	program.Run:       "runs code",
	program.GitConfig: "writes git's config",
	program.Network:   "uses the network",
	program.Install:   "installs packages",
	program.Admin:     "gains privilege or administers the system",
}

const askUser = "Ask the user to approve it, or do the work without it."

// restriction builds the profile's finding on a case, which is not [Allow].
func (p *Policy) restriction(c program.Case, v Verdict) finding {
	f := finding{Part: Part{Verdict: v, Rule: c.Name}, reason: DisallowedCmd}
	f.Detail = quote(c.Name) + " " + classPhrases[c.Class]
	switch {
	case p.profile.pipesOnly:
		f.reason = DisallowedArg
		f.Detail = "With these arguments " + quote(c.Name) +
			" can write a file or run a command, which the pipeline profile does not allow."
		f.suggestion = "Give the program inline, let it print, and pipe the output to `tee FILE`."
	case v == Ask && c.Class == program.Run && p.mode == Unconfined:
		f.Detail += ", and no sandbox would confine it."
		f.suggestion = askUser + " To allow it for good, add " + quote(c.Name) + " to shell.allow."
	case v == Ask:
		f.Detail += ", which needs approval."
		f.suggestion = askUser + " To allow it for good, add " + quote(c.Name) + " to shell.allow."
	case c.Class == program.Admin:
		f.Detail += ", which the " + p.profile.name + " profile denies."
		f.suggestion = "Do the work without it, or ask the user to run it."
	default:
		f.Detail += ", and the workspace is read-only."
		f.suggestion = "Use commands that only read, and tell the user what to change."
	}
	return f
}

// unmatched builds the default finding on a command that no rule matches.
func (p *Policy) unmatched(key, detail string) finding {
	f := finding{Part: Part{Verdict: p.fallback, Rule: key, Detail: detail}, reason: DisallowedCmd}
	switch {
	case p.fallback == Ask:
		f.suggestion = askUser + " To allow it for good, add " + quote(key) + " to " + p.allowKey() + "."
	case p.profile.pipesOnly:
		f.suggestion = "Use " + p.pipelinePrograms() + ". Read a file with `head` or `tail`, and write one with `tee`."
	default:
		f.suggestion = "Use a command that is allowed, or ask the user to add " + quote(key) + " to " + p.allowKey() +
			"."
	}
	return f
}

// byRule builds the finding of one of the user's rules.
func byRule(r *rule, v Verdict) finding {
	f := finding{Part: Part{Verdict: v, Rule: r.Pattern}, reason: DisallowedCmd, explicit: true}
	switch v {
	case Allow:
		return f
	case Ask:
		f.Detail, f.suggestion = "The rule "+quote(r.Pattern)+" needs approval for this command.", askUser
	case Deny:
		f.Detail = "The rule " + quote(r.Pattern) + " denies this command."
		f.suggestion = "Do the work another way, or ask the user to run it."
	}
	if r.Message != "" {
		f.suggestion = r.Message
	}
	return f
}

// mayMatch builds the finding on a command that may or may not match a restriction.
func mayMatch(key string) finding {
	return finding{
		Part: Part{Verdict: Ask, Rule: key, Unknown: true,
			Detail: "An argument is not known in advance, so this may be " + quote(key) + "."},
		suggestion: "Write the arguments out, or use a `for` or `while read` loop in place of xargs or `sh -c`.",
	}
}
