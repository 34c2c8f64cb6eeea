package policy

import (
	"errors"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// follow judges what an installed program touches and starts.
func (j *judge) follow(c call, facts *program.Facts) {
	if c.kind >= program.Namesake {
		j.start(facts.Commands, c.kind)
		return
	}
	dir := j.dir
	for _, to := range facts.Dirs {
		j.changeDir(c, to, facts.Moves)
	}
	if facts.InPlace && j.checksOperands() && j.dir != "" && !workspace.Within(j.root, workspace.Resolve(j.dir)) {
		j.operand(c, program.Path{Word: argv.Word{Text: j.dir}, Use: program.Writes})
	}
	for _, p := range facts.Paths {
		p.Final = p.Final || p.Open && facts.IsBuiltin
		j.operand(c, p)
		if p.Use == program.Saves {
			j.noteOutput(p.Word, facts.Args.Has("--append", "-a"))
		}
	}
	if facts.Copies {
		j.copyInput(facts.Paths)
	}
	for _, a := range facts.Assigns {
		j.assign(a)
	}
	j.mayDeclare(facts.Functions)
	j.export(facts.Exports)
	if facts.Opaque != "" {
		j.cannotFollow(c.String(), facts.Opaque)
	}
	j.start(facts.Commands, c.kind)
	for _, line := range facts.Scripts {
		j.line(c.String(), line, facts.Builtin)
	}
	j.toolLines(c, facts.Lines)
	if facts.Stdin {
		j.scriptOnStdin(c, facts.Builtin)
	}
	if facts.File != nil {
		j.scriptOperand(c, facts.File, facts.Builtin)
	}
	switch {
	case facts.Moves, facts.Builtin && len(facts.Commands) > 0:
	case facts.Builtin && (j.dir != dir || facts.File != nil):
		j.dir = ""
	default:
		j.dir = dir
	}
}

// followFile judges a program that may be anything: it may be what its name
// says, a link to another program, or a shell script.
func (j *judge) followFile(c call, t target, facts *program.Facts) {
	j.start(facts.Commands, program.Likely)
	j.toolLines(c, facts.Lines)
	if t.path == "" {
		return
	}
	if file := workspace.Resolve(t.path); file != locateFile(t.path) {
		linked := append(argv.Literal(file), c.words[1:]...)
		j.start([]program.Inner{{Words: linked}}, program.Likely)
	}
	j.scriptFile(c, t.path, kernel)
}

// start judges inner commands, as no more certain than kind.
func (j *judge) start(commands []program.Inner, kind program.Kind) {
	for _, inner := range commands {
		j.command(call{words: inner.Words, kind: max(kind, inner.Kind)})
	}
}

// toolLines judges command lines whose programs may be tools of the project.
func (j *judge) toolLines(c call, lines []argv.Word) {
	outer := j.minKind
	j.minKind = program.Likely
	for _, line := range lines {
		if !line.Open || line.Final { // else the expanded command is judged
			j.line(c.String(), line, false)
		}
	}
	j.minKind = outer
}

// line judges a command line that the current shell, or else a new one, will run.
func (j *judge) line(by string, text argv.Word, sameShell bool) {
	if text.Open {
		j.cannotFollow(by, "the command line comes from an expansion")
		return
	}
	if !j.charge(len(text.Text) + 1) {
		return
	}
	s, err := j.cache.parse(text.Text)
	switch {
	case errors.Is(err, errTooDeep):
		j.tooDeep()
	case err != nil:
		j.cannotFollow(by, "the command line is not valid bash ("+show(err.Error())+")")
	case j.strictRemote() && !j.isPortable(s):
	case sameShell:
		j.checkReading(s)
		j.mayDeclare(s.functions)
		j.list(s.file.Stmts...)
	default:
		outer := j.shell
		j.shell = shell{dir: outer.dir, streams: outer.streams, noRecheck: true, child: true}
		j.stdin.text = nil // any command in it may read a part
		j.script(s)
		j.shell = outer
	}
}

func (j *judge) scriptOnStdin(c call, sameShell bool) {
	switch text := j.stdin.text; {
	case j.expanded && !j.stdin.fed:
		j.changes = true // the input was judged with the script
	case j.mode == Remote && !j.strictRemote() && !j.stdin.fed:
		// Its input comes from the server, as an interpreter's may.
	case text == nil:
		j.cannotFollow(c.String(), "it takes its commands from standard input")
	default:
		j.withUnknownStdin(func() { j.line(c.String(), *text, sameShell) })
	}
}
