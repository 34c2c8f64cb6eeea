package policy

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
)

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
		return "Send one pipeline of " + p.pipelinePrograms() + ", or `cd` or `pwd` alone. " +
			"No redirections, lists, substitutions or `sed -i`: write files with `tee`. Paths stay inside the " +
			"workspace."
	case p.profile.readOnly:
		return bash + "The workspace is read-only: text and search tools and git's reading commands run, and " +
			"commands that write are denied."
	case p.profile.classes == nil:
		return bash + "Each command in a script, builtins too, is judged by the user's rules."
	case p.mode == Unconfined:
		return bash + "Text and file tools, redirections and local git run at once, on paths in the workspace. " +
			"Interpreters, build tools, workspace programs, git push, package installs and network clients need " +
			"approval. " +
			"sudo and system administration are denied."
	}
	asking := "git push, package installs and network clients"
	if p.hasHosts {
		asking = "git push and network clients that do more than download"
	}
	return bash + "Text and file tools, redirections, local git, interpreters, build and test tools and workspace " +
		"programs run at once. " +
		asking + " need approval. sudo and system administration are denied."
}

func (p *Policy) pipelinePrograms() string {
	names := slices.DeleteFunc(slices.Clone(p.profile.programs), func(name string) bool {
		return name == "fdfind" || soleStage(name)
	})
	return strings.Join(names, ", ")
}
