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
	classes  classes // a class that is left out gets the default
	// unconfinedRun replaces the verdict on code that no sandbox would confine.
	unconfinedRun Verdict

	readOnly, pipesOnly bool
}

type classes [program.Admin + 1]Verdict

func profileNamed(name string) *profile {
	switch name {
	case "workspace":
		return &profile{name: name, fallback: Ask, unconfinedRun: Ask, classes: classes{
			program.Read: Allow, program.Write: Allow, program.Run: Allow,
			program.GitConfig: Ask, program.Network: Ask, program.Install: Ask, program.Admin: Deny,
		}}
	case "readonly":
		return &profile{name: name, fallback: Ask, unconfinedRun: Deny, readOnly: true, classes: classes{
			program.Read: Allow, program.Run: Ask, program.Network: Ask,
			program.Write: Deny, program.GitConfig: Deny, program.Install: Deny, program.Admin: Deny,
		}}
	case "pipeline":
		return &profile{name: name, fallback: Deny, unconfinedRun: Deny, pipesOnly: true,
			classes: classes{program.Read: Allow, program.Write: Deny, program.Run: Deny}}
	case "none":
		return &profile{name: name, fallback: Ask}
	}
	return nil
}

var pipelinePrograms = strings.Split(pipelineStages+", fdfind, cd, pwd", ", ")

// verdict returns what the profile says of a class of use of the named program, or "".
func (p *Policy) verdict(name string, class program.Class) Verdict {
	switch {
	case p.profile.pipesOnly && !slices.Contains(pipelinePrograms, name):
		return ""
	case p.profile.pipesOnly && name == "tee":
		return Allow
	case class == program.Run && p.mode == Unconfined:
		return p.profile.unconfinedRun
	}
	return p.profile.classes[class]
}

// runsAnyCode reports whether the profile lets code in the workspace run unprompted.
func (p *Policy) runsAnyCode() bool { return p.verdict("", program.Run) == Allow }

// classPhrases completes a sentence that starts with a command.
var classPhrases = [...]string{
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
	does := quote(c.Name) + " " + classPhrases[c.Class]
	switch {
	case p.profile.pipesOnly:
		f := found(v, c.Name, "With these arguments "+quote(c.Name)+
			" can write a file or run a command, which the pipeline profile does not allow.",
			"Give the program inline, let it print, and pipe the output to `tee FILE`.")
		f.reason = DisallowedArg
		return f
	case v == Ask && c.Class == program.Run && p.mode == Unconfined:
		return found(v, c.Name, does+", and no sandbox would confine it.", p.howToAllow(v, c.Name))
	case v == Ask:
		return found(v, c.Name, does+", which needs approval.", p.howToAllow(v, c.Name))
	case c.Class == program.Admin:
		return found(v, c.Name, does+", which the "+p.profile.name+" profile denies.",
			"Do the work without it, or ask the user to run it.")
	}
	return found(v, c.Name, does+", and the workspace is read-only.",
		"Use commands that only read, and tell the user what to change.")
}

// unmatched builds the default finding on what no rule matches.
func (p *Policy) unmatched(rule, detail string) finding {
	return found(p.fallback, rule, detail, p.howToAllow(p.fallback, rule))
}

// howToAllow suggests a way past a verdict that an allow rule would lift.
func (p *Policy) howToAllow(v Verdict, rule string) string {
	add := "add " + quote(rule) + " to shell.allow."
	if p.mode == Remote {
		add = "add " + quote(rule) + " to commands.allow."
	}
	switch {
	case v == Ask:
		return askUser + " To allow it for good, " + add
	case p.profile.pipesOnly:
		return "Use " + pipelineStages + ". Read a file with `head` or `tail`, and write one with `tee`."
	}
	return "Use a command that is allowed, or ask the user to " + add
}

// maxDescribed is how many rules of each kind a description names.
const maxDescribed = 20

// Describe tells a model, in a few sentences, what the policy lets it do.
func (p *Policy) Describe() string {
	sentences := []string{p.describeProfile()}
	for _, list := range []struct {
		lead  string
		rules []rule
	}{{"Allowed by rule: ", p.allow}, {"Needs approval: ", p.ask}, {"Denied: ", p.deny}} {
		var patterns []string
		for _, r := range list.rules[:min(len(list.rules), maxDescribed)] {
			patterns = append(patterns, quote(r.Pattern))
		}
		if len(list.rules) > maxDescribed {
			patterns = append(patterns, "and more")
		}
		if len(patterns) > 0 {
			sentences = append(sentences, list.lead+strings.Join(patterns, ", ")+".")
		}
	}
	if p.mode == OwnLoopback && p.verdict("curl", program.Read) == Allow {
		sentences = append(sentences, "curl and other clients run at once against localhost, which has only the "+
			"servers that your commands start.")
	}
	outcome := map[Verdict]string{Allow: "are allowed.", Ask: "need approval.", Deny: "are denied."}
	sentences = append(sentences, "Other programs "+outcome[p.fallback])
	if p.writes != Allow && !p.profile.readOnly {
		sentences = append(sentences, "Writes by redirection or tee "+outcome[p.writes])
	}
	return strings.Join(append(sentences, "A script is judged whole before any of it runs."), " ")
}

func (p *Policy) describeProfile() string {
	const bash = "Ordinary bash works: pipes, &&, loops, substitutions and here-documents. "
	switch {
	case p.profile.pipesOnly:
		return "Send one pipeline of " + pipelineStages + ", or `cd` or `pwd` alone. " +
			"No redirections, lists, substitutions or `sed -i`: write files with `tee`. " +
			"Paths stay inside the workspace."
	case p.profile.readOnly:
		return bash + "The workspace is read-only: text and search tools and git's reading commands run, and " +
			"commands that write are denied."
	case p.profile.name == "none", p.strictRemote():
		return bash + "Each command in a script, builtins too, is judged by the user's rules."
	case p.mode == Unconfined:
		return bash + "Text and file tools, redirections and local git run at once, on paths in the workspace. " +
			"Interpreters, build tools, workspace programs, git push, package installs and network clients need " +
			"approval. sudo and system administration are denied."
	}
	asking := "git push, package installs and network clients"
	if p.hasHosts {
		asking = "git push and network clients that do more than download"
	}
	return bash + "Text and file tools, redirections, local git, interpreters, build and test tools and workspace " +
		"programs run at once. " + asking + " need approval. sudo and system administration are denied."
}
