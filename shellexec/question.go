package shellexec

import (
	"fmt"
	"slices"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

func (c *call) question(asks []policy.Part, extras worker.Grant) approval.Question {
	q := approval.Question{
		Command: c.label, Dir: c.work.Dir, Workspace: c.config.Root,
		OnceOnly: !slices.ContainsFunc(asks, repeatable) || c.wanted.size() > 0, Always: c.always(asks),
	}
	if f := c.work.File; f != nil {
		q.Command = describeWrite(f)
	}
	for _, p := range asks {
		q.Parts = append(q.Parts, approval.Part{Command: p.Command, Rule: p.Rule, Why: p.Detail})
	}
	q.Parts = append(q.Parts, c.wanted.parts()...)
	for _, extra := range []struct {
		granted bool
		text    string
	}{
		{extras.Network, "The whole command may use the network, for this call only."},
		{extras.Agent, "The whole command may log in and sign as you through your ssh agent, for this call only."},
		{extras.GitConfig, "The whole command may write git's config, for this call only."},
		{extras.Repository, "It may remove or change a .git directory."},
		{c.tried.parts != nil && !c.tried.rolledBack,
			"The command has run once without those files. That run is undone where possible, and it runs again."},
		{c.background, "It runs in the background, until it is killed or the session ends."},
	} {
		if extra.granted {
			q.Extras = append(q.Extras, extra.text)
		}
	}
	if extras != (worker.Grant{}) || c.wanted.size() > 0 {
		for _, change := range riskyEnvChanges(c.work.Env) {
			q.Extras = append(q.Extras,
				"An earlier call may have changed what it runs or where it connects, with: "+change)
		}
		for _, name := range c.keptFunctions {
			q.Extras = append(q.Extras,
				"It runs a function that an earlier call defined: "+abridge(c.work.Functions.Set[name]))
		}
	}
	return q
}

// describeWrite shows the start of the content, and binds an answer to all of it.
func describeWrite(f *worker.File) string {
	const shown = 2000
	if e := f.Edit; e.Old != "" {
		which := "the one place"
		if e.All {
			which = "every place"
		}
		return fmt.Sprintf("edit_file: in %s, replace %s with this text:\n%s\nby this text:\n%s",
			f.Path, which, abridgeTo(e.Old, shown), abridgeTo(e.New, shown))
	}
	verb := "write"
	if f.Append {
		verb = "append"
	}
	return fmt.Sprintf("write_file: %s %d bytes to %s\n%s", verb, len(f.Content), f.Path,
		abridgeTo(string(f.Content), shown))
}
