package policy

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/policy/internal/argv"
	"github.com/sinkguard/sinkguard/shellexec/policy/internal/program"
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

// place is where a program's file lies.
type place int

const (
	installed   place = iota // a builtin, on PATH or in a system folder: it is what its name says
	inWorkspace              // where commands can write
	elsewhere
)

// target is the program that a command names.
type target struct {
	name  string // its base name
	path  string // absolute; empty if unknown
	place place
}

func baseName(program string) string {
	name := program[strings.LastIndexByte(program, '/')+1:]
	if runtime.GOOS == "darwin" && name != "R" && name != "Rscript" {
		return strings.ToLower(name) // its file systems ignore case
	}
	return name
}

func (j *judge) locate(c call) target {
	spelled := c.words[0].Text
	if j.remote {
		return locateRemote(spelled)
	}
	t := target{name: baseName(spelled)}
	if !strings.Contains(spelled, "/") {
		if c.found != "" {
			if t.path = j.abs(c.found); j.inRoot(t.path) {
				t.place = inWorkspace
			}
		}
		return t
	}
	if t.path = j.abs(spelled); t.path == "" || j.inRoot(t.path) {
		t.place = inWorkspace
		return t
	}
	if j.onPath(t.name) == locateFile(t.path) {
		return t
	}
	switch j.access(filepath.Dir(t.path)) {
	case workspace.Readable:
	case workspace.Writable, workspace.Protected:
		t.place = inWorkspace
	default:
		t.place = elsewhere
	}
	return t
}

// inRoot reports whether a program's file, or the link to it, is in the workspace.
func (j *judge) inRoot(path string) bool {
	return workspace.Within(j.root, locateFile(path))
}

func (j *judge) command(c call) {
	if !j.count(c) {
		return
	}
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
	if j.isFunction(c, t, facts) {
		j.callFunction(c, t, facts)
		return
	}

	if facts.Loopback != program.Unknown && j.ownLoopback {
		facts.Class, facts.MayWrite = facts.Loopback, true
	}

	f := j.decide(c, t, facts)
	inert := t.place == installed && facts.Inert()
	if f.Verdict != "" {
		f.Command, f.Inert = c.String(), inert && !f.Unknown
		if t.place == installed && c.kind != program.Namesake || f.Verdict != Allow {
			f.needs(facts.Class)
			f.GitConfig = f.GitConfig || facts.GitConfig
		}
		if d := facts.Doubt; d != nil && f.Verdict == Ask {
			f.needs(d.Class)
		}
		j.add(f)
		if f.Verdict == Ask && (f.Network || f.GitConfig) && !j.remote && j.runsOtherCode(c, t, facts) {
			j.active(f.Command, "other code")
		}
	} else if !inert && c.kind == program.Certain {
		j.active(c.String(), show(t.name))
	}
	reads := facts.Class == program.Neutral || facts.Class == program.Read
	j.changes = j.changes || !reads || facts.MayWrite || t.place != installed

	before := j.Verdict
	j.depth++
	if j.remote {
		j.followRemote(c, t, facts)
	}
	if t.place == installed || j.remote {
		j.follow(c, facts)
	} else {
		j.followFile(c, t, facts)
	}
	j.depth--
	if j.remote && before != Deny && j.Verdict == Deny && readsTwoWays(t, facts) {
		j.Suggestion = "Some kinds of su take a -c or -s after the command as their own, and run its value. " +
			"Quote the whole command: `su 0 sh -c 'COMMAND'` or `su -c 'COMMAND'`."
	}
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

// restrict applies the user's deny and ask rules. The verdict is empty if none matches.
func (j *judge) restrict(t target, facts *program.Facts) finding {
	args := facts.Args
	denied, deny := bestMatch(j.deny, t, args, true)
	if deny == argv.Yes {
		return ruled(denied, Deny)
	}
	asked, ask := bestMatch(j.ask, t, args, true)
	switch {
	case j.remote && deny != argv.No:
		// Approval never overrides a deny, and nothing will tell later whether this is one.
		f := doubted(denied.Pattern)
		f.Verdict, f.reason, f.suggestion = Deny, DisallowedArg, "Write the arguments out, with no variables, substitutions or globs."
		return f
	case deny == argv.Maybe:
		// The key is not the rule's own: approving a doubt must not approve the rule.
		f := doubted(denied.Pattern)
		f.Rule = show(t.name) + " …"
		return f
	case ask == argv.Yes:
		f := ruled(asked, Ask)
		// An approval under "git" or "*" must not carry over to "git push".
		if facts.Class > program.Run && asked.size < facts.Size {
			f.Rule = show(facts.Name)
		} else if asked.name.Wild() {
			f.Rule = show(strings.Join(append([]string{t.name}, asked.words...), " "))
		}
		return f
	case ask == argv.Maybe, j.remote && ask == argv.Later:
		return doubted(asked.Pattern)
	}
	return finding{}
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
	own := j.permit(c, t, facts)
	if f := j.restrict(t, facts); f.Verdict != "" && (f.Verdict == Deny || own.Verdict != Deny || own.byDefault && f.explicit) {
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

// permit applies the profile, the user's allow rules and the default.
func (j *judge) permit(c call, t target, facts *program.Facts) finding {
	form := j.form(c, t, facts)
	allowed, match := bestMatch(j.allow, t, facts.Args, false)
	if c.kind != program.Certain || t.place == inWorkspace && form.Class > program.Run {
		// What restricts a program by its name alone is lifted by that name too.
		allowed, match = bestMatch(j.allow, target{name: t.name, path: t.path}, facts.Args, false)
	}
	lifts := func(size int) bool { return match == argv.Yes && allowed.size >= size }

	v := j.verdict(t.name, form.Class)
	if j.profile.pipesOnly && t.place != installed {
		v = ""
	} else if j.profile.pipesOnly && v != "" && facts.Starts() {
		form.Size, v = form.Size+1, Deny
	}
	if form.Class == program.Run && c.kind != program.Certain {
		return finding{} // the program that starts it has had that verdict
	}
	if form.Class == program.Run && v == Ask {
		form.Size = 0 // whoever allows a tool allows its ordinary work
	}
	if (v == Ask || v == Deny) && !lifts(form.Size) {
		return j.restriction(form, v)
	}
	if d := facts.Doubt; d != nil && j.verdict(t.name, d.Class) != "" && !lifts(d.Size) {
		return doubted(d.Name)
	}
	switch {
	case match == argv.Yes:
		return ruled(allowed, Allow)
	case v == Allow:
		return finding{Part: Part{Verdict: Allow, Rule: form.Name}}
	case form.Class == program.Neutral && j.needsNoRule(t, facts):
		return finding{}
	}
	f := j.unmatched(form.Name, "No rule allows "+quote(form.Name)+".")
	f.byDefault = true
	return f
}

// form returns the case that the profile goes by, and that names the command in approvals.
func (j *judge) form(c call, t target, facts *program.Facts) program.Case {
	form := facts.Case
	if form.Class == program.Install && facts.Local != "" && j.hasNodeTool(facts.Local) {
		facts.Class, form.Class = program.Run, program.Run
	}
	form.Name = show(form.Name)
	if t.place == installed && c.kind != program.Namesake {
		return form
	}
	// A project's own "service" or "host" is no system tool, but its "pip install" is one.
	if form.Class == program.Install || form.Class > program.Run && form.Size > 0 || t.place == elsewhere && form.Class > program.Run {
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
