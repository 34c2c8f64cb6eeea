package policy

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// follow judges what an installed program touches and starts.
func (j *judge) follow(c *call) {
	facts, dir := c.facts, j.dir
	if c.kind >= program.Namesake {
		j.start(facts.Commands, c.kind)
		return
	}
	j.touches(c)
	for _, a := range facts.Assigns {
		j.assignWord(a)
	}
	j.mayDeclare(facts.Functions)
	j.export(facts.Exports)
	if facts.Opaque != "" {
		j.cannotFollow(c.text, facts.Opaque)
	}
	j.start(facts.Commands, c.kind)
	j.unordered = j.unordered || c.name == "trap"
	for _, line := range facts.Scripts {
		j.line(c.text, line, facts.InShell)
	}
	j.toolLines(c)
	if facts.Stdin {
		j.scriptOnStdin(c)
	}
	if facts.File != nil {
		j.scriptOperand(c)
	}
	switch {
	case facts.Moves, facts.InShell && len(facts.Commands) > 0:
	case facts.InShell && (j.dir != dir || facts.File != nil):
		j.dir = ""
	default:
		j.dir = dir
	}
}

// followFile judges a program that may be anything: it may be what its name
// says, a link to another program, or a shell script.
func (j *judge) followFile(c *call) {
	j.start(c.facts.Commands, program.Likely)
	if j.toolLines(c); c.path == "" {
		return
	}
	if file := workspace.Resolve(c.path); file != locateFile(c.path) {
		j.command(call{words: append(argv.Literal(file), c.words[1:]...), kind: program.Likely})
	}
	j.scriptFile(c, c.path, kernel)
}

// start judges inner commands, as no more certain than kind.
func (j *judge) start(commands []program.Inner, kind program.Kind) {
	for _, inner := range commands {
		j.command(call{words: inner.Words, kind: max(kind, inner.Kind)})
	}
}

// toolLines judges command lines whose programs may be tools of the project.
func (j *judge) toolLines(c *call) {
	outer := j.minKind
	j.minKind = program.Likely
	for _, line := range c.facts.Lines {
		if !line.Open || line.Final { // else the expanded command is judged
			j.line(c.text, line, false)
		}
	}
	j.minKind = outer
}

// line judges a command line that the current shell, or else a new one, will run.
func (j *judge) line(by string, line argv.Word, sameShell bool) {
	if line.Open {
		j.cannotFollow(by, "the command line comes from an expansion")
		return
	}
	if !j.charge(len(line.Text) + 1) {
		return
	}
	switch s, err := parse(line.Text); {
	case errors.Is(err, errTooDeep), errors.Is(err, errTooLong):
		j.overLimit(tooDeep)
	case err != nil:
		j.cannotFollow(by, "the command line is not valid bash ("+show(err.Error())+")")
	case j.strictRemote() && !j.isPortable(s):
	case sameShell:
		j.begin(s)
		j.list(s.file.Stmts...)
	default:
		outer := j.shell
		j.shell = shell{dir: outer.dir, flow: outer.flow, noRecheck: true, child: true}
		j.stdin.text = nil // any command in it may read a part
		j.script(s)
		j.shell = outer
	}
}

func (j *judge) scriptOnStdin(c *call) {
	switch script := j.stdin.text; {
	case j.expanded && !j.stdin.fed:
		j.changes = true // the input was judged with the script
	case j.mode == Remote && !j.strictRemote() && !j.stdin.fed:
		// Its input comes from the server, as an interpreter's may.
	case script == nil:
		j.cannotFollow(c.text, "it takes its commands from standard input")
	default:
		j.stdin = input{fed: true}
		j.line(c.text, *script, c.facts.InShell)
	}
}

// The commands that a shell script on disk spells out are held to the user's own
// deny and ask rules. The rest of it is code like any other, which the profile
// judges by who runs it.

// filesBudget pays for all the files of one judgement, besides the budget of each.
const filesBudget = 4 * fullBudget

// scriptFiles is what a judgement has read from disk, and of the functions of earlier scripts.
type scriptFiles struct {
	seen  map[string]bool
	spent int
}

// runner is what runs a script file.
type runner int

const (
	kernel   runner = iota // by its first line, so it may be no shell script
	newShell               // as in "sh FILE"
	ownShell               // the script's own, whose programs are judged again as they start
)

// scriptOperand judges "sh FILE ARG..." or "source FILE ARG...".
func (j *judge) scriptOperand(c *call) {
	file, sourced, by := c.facts.File[0], c.facts.InShell, newShell
	if sourced && j.noRecheck {
		// Nothing judges its commands as they run, so it is like any interpreter's script.
		j.command(call{words: argv.Literal("sh", file.String())})
	} else if sourced {
		by = ownShell
	}
	switch path := j.abs(file.Text); {
	case sourced && j.noListener && j.mode != Remote && (j.writes != Allow || file.Open && j.restricts()):
		j.cannotFollow(c.text, "nothing would hold the file's commands to the user's rules")
	case file.MaybeOption() && !file.Glob && (file.Final || j.stdin.fed):
		j.cannotFollow(c.text, "its first argument comes from an expansion")
	case !file.Open && path != "":
		script := call{words: c.facts.File}.as(target{name: baseName(path), path: path, place: inWorkspace})
		j.add(c.text, j.restrict(script))
		j.scriptFile(c, path, by)
	}
}

// scriptFile judges the file that c runs. One that cannot be judged to its end asks.
func (j *judge) scriptFile(c *call, path string, by runner) {
	if !j.restricts() && (by != ownShell || j.runsAnyCode()) || j.files.seen[path] {
		return
	}
	if access := j.access(path); access == workspace.Outside || access == workspace.Hidden ||
		by == kernel && !isShellScript(string(workspace.ReadRegular(path, maxFirstLine))) {
		return
	}
	if put(&j.files.seen, path, true); by == ownShell && !j.runsAnyCode() && filepath.Base(path) == "activate" {
		j.addedPath = append(j.addedPath, filepath.Dir(path)) // as in a virtual environment
	}
	name, why := quote(filepath.Base(path)), "is past the limit on the scripts read for one call"
	if j.files.spent <= filesBudget {
		src := string(workspace.ReadRegular(path, maxScript+1))
		j.files.spent += searchCost + len(src)
		switch s, err := parseFile(src); {
		case err == nil && j.applyRules(s, name, j.child || by != ownShell):
			return
		case err == nil, errors.Is(err, errTooDeep), errors.Is(err, errTooLong):
			why = "is too long or nests too deeply"
		default:
			why = "is not valid bash (" + show(err.Error()) + ")"
		}
	}
	if by != ownShell && j.restricts() {
		f := j.unknowable(c.text, "the user's rules cannot be checked, as "+name+" "+why)
		f.suggestion, f.explicit = "Send the commands that you need from it, or ask the user to run it.", true
		j.add(c.text, f)
	}
}

// applyRules holds the commands that s spells out to the user's deny and ask rules.
// It reports whether it reached the end.
func (j *judge) applyRules(s *script, where string, child bool) bool {
	// What it makes of PATH would stop the next program, so that is asked ahead.
	asksForPath := !child && !j.noRecheck && !j.runsAnyCode() && len(j.Functions) == 0
	inner := j.inner(func(f finding) {
		if f.Verdict != Allow && (f.explicit || asksForPath && f.Rule == "PATH=*" && f.Verdict == Ask) {
			f.Detail = "In " + where + ": " + f.Detail
			j.add(f.Command, f)
		}
	})
	inner.noRecheck, inner.child = true, child
	inner.script(s)
	j.files.spent += fullBudget - inner.budget
	return inner.budget >= 0
}

// inner returns a judge with a budget of its own, whose findings go to a function.
func (j *judge) inner(divert func(finding)) *judge {
	inner := &judge{Policy: j.Policy, depth: j.depth + 1, budget: fullBudget, files: j.files, kept: j.kept}
	inner.Verdict, inner.dir, inner.divert = Allow, j.dir, divert
	return inner
}

const maxFirstLine = 256 // bytes of it that Linux reads

var shellShebang = text.LazyRegexp(`^#![^\n]*[/ ](ba|da|a|k|z)?sh\b`)

// isShellScript reports whether a shell runs the program that starts so. Text
// that names no interpreter goes to one.
func isShellScript(start string) bool {
	if strings.HasPrefix(start, "#!") {
		return shellShebang().MatchString(start)
	}
	line, _, _ := strings.Cut(start, "\n")
	return !strings.Contains(line, "\x00")
}
