package policy

import (
	"fmt"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// call is a command to judge.
type call struct {
	words  []argv.Word
	found  string // the file that the name resolved to, if that is known
	direct bool   // the shell itself looks the name up, so it may be a function
	kind   program.Kind

	text string // how it is shown
	target
	facts *program.Facts
}

// as returns what the command does if its program is t.
func (c call) as(t target) *call {
	c.target, c.facts = t, program.Inspect(t.name, c.words[1:])
	return &c
}

func (j *judge) command(c call) {
	if j.commands++; j.commands > maxCommands && j.budget >= 0 {
		j.overLimit(fmt.Sprintf("The script has more than %d commands.", maxCommands))
	}
	c.kind, c.text = max(c.kind, j.minKind), showWords(c.words)
	switch name := c.words[0]; {
	case !j.charge(wordCost * len(c.words)):
	case !name.Open:
		j.named(j.locate(c))
	case c.kind == program.Certain || name.Final:
		j.cannotFollow(c.text, "the program's name comes from an expansion")
	default:
		j.active(c.text, "expansion")
	}
}

// named judges a command whose name is known.
func (j *judge) named(c *call) {
	facts := c.facts
	if c.direct && (j.callKept(c.words[0].Text) || j.isFunction(c)) {
		// Its body is judged where it is declared, and may change the directory.
		j.add(c.text, j.restrict(c))
		j.dir = ""
		return
	}
	if j.localURL && facts.MaybeLoopback != program.Unknown {
		facts.Loopback = facts.MaybeLoopback
	}
	switch {
	case facts.Loopback != program.Unknown && j.mode == OwnLoopback:
		facts.Class, facts.MayWrite = facts.Loopback, true
	case facts.Class == program.Install && facts.Local != "" && j.hasNodeTool(facts.Local):
		facts.Class = program.Run
	case facts.Tracks && !j.noListener && j.mode != Unconfined:
		facts.Class = program.Write // the listener lets git change that much of its config
	}
	j.setsKnown = j.setsKnown || j.maySetKnown(facts)
	j.programs = j.programs || !facts.Program.IsBuiltin()
	if !j.permitted(c) {
		return
	}
	foreign := c.place != installed
	j.RunsCode = j.RunsCode || foreign || facts.File != nil || facts.Class == program.Unknown ||
		facts.Class == program.Install || facts.Class == program.Run && c.name != "git"
	j.changes = j.changes || foreign || facts.MayWrite || facts.Class != program.Neutral && facts.Class != program.Read
	// A sourced file, a login shell or a runner may bring a PATH of its own.
	j.setsPath = j.setsPath || facts.File != nil ||
		(foreign || !facts.Inert()) && facts.Starts() && facts.Class != program.Read && facts.Class != program.Write

	j.depth++
	switch {
	case j.mode == Remote:
		j.followRemote(c)
	case foreign:
		j.followFile(c)
	default:
		j.follow(c)
	}
	j.depth--
}

// permitted adds the verdict on a command itself. It reports false if the program does not exist.
func (j *judge) permitted(c *call) bool {
	f, inert := j.decide(c), c.place == installed && c.facts.Inert()
	if f.Verdict == "" {
		if !inert && c.kind == program.Certain {
			j.active(c.text, show(c.name))
		}
		return true
	}
	f.Command, f.Inert, f.namesFiles = c.text, inert && !f.Unknown, c.place == installed && c.facts.NamesFiles()
	needs := func(class program.Class) {
		f.Network = f.Network || class == program.Network || class == program.Install
		f.GitConfig = f.GitConfig || class == program.GitConfig || c.facts.GitConfig
	}
	if c.place == installed && c.kind < program.Namesake || f.Verdict != Allow {
		needs(c.facts.Class)
	}
	if f.Verdict == Ask && c.facts.Doubt != nil {
		needs(c.facts.Doubt.Class)
	}
	if f.Verdict == Ask && !f.explicit {
		if files := j.absent(c); files != nil {
			j.missing = append(j.missing, missing{f, files, !j.noRecheck && !j.expanded})
			return false
		}
	}
	j.add(c.text, f)
	if f.Verdict == Ask && (f.Network || f.GitConfig) && j.mode != Remote && j.runsOtherCode(c) {
		j.active(c.text, "other code")
	}
	return true
}

// runsOtherCode reports whether more than the installed program stands behind a
// rule's name, as in "./git push" and "git --git-dir=x push".
func (j *judge) runsOtherCode(c *call) bool {
	return c.place != installed || c.facts.RunsCode() ||
		c.found == "" && workspace.Within(j.root, lookPath(c.name))
}

// started judges a program for [Policy.Started].
func (j *judge) started(args []string, file string) {
	c := j.locate(call{words: argv.Literal(args...)})
	f := j.decide(c)
	if !f.explicit && (f.byDefault || c.facts.Class != program.Admin) {
		f = finding{}
	}
	// A link does not hide a program from the user's rules. The profile goes by
	// the name alone: many harmless tools are links to one that can do more.
	if actual := baseName(file); f.Verdict != Deny && actual != c.name {
		f = j.restrict(c.as(target{name: actual, path: file}))
	}
	if f.Verdict == Deny {
		j.add(showWords(c.words), f)
	}
}
