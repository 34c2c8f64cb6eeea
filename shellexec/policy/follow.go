package policy

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/lazyre"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/policy/internal/argv"
	"github.com/sinkguard/sinkguard/shellexec/policy/internal/program"
)

// follow judges what an installed program touches and starts.
func (j *judge) follow(c call, facts *program.Facts) {
	if c.kind == program.Namesake {
		j.start(facts.Commands, program.Namesake)
		return
	}
	dir := j.dir
	for _, to := range facts.Dirs {
		j.changeDir(c, to, facts.Moves)
	}
	for _, p := range facts.Paths {
		j.operand(c, p)
	}
	if facts.Copies {
		j.copyInput(facts.Paths)
	}
	for _, a := range facts.Assigns {
		j.assign(a)
	}
	for _, name := range facts.Functions {
		if !j.foreign {
			j.declare(name, false)
		}
	}
	j.export(facts.Exports)
	if facts.Opaque != "" {
		j.cannotFollow(c.String(), facts.Opaque)
	}
	j.start(facts.Commands, c.kind)
	for _, line := range facts.Scripts {
		j.line(c.String(), line, facts.Builtin)
	}
	if facts.Stdin {
		j.scriptOnStdin(c, facts.Builtin)
	}
	if facts.File != nil {
		j.scriptOperand(c, *facts.File, facts.Builtin)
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
	if t.path == "" {
		return
	}
	if file := workspace.Resolve(t.path); file != locateFile(t.path) {
		linked := append(argv.Literal(file), c.words[1:]...)
		j.start([]program.Inner{{Words: linked}}, program.Likely)
	}
	j.scriptFile(t.path, true)
}

// start judges inner commands, as no more certain than kind.
func (j *judge) start(commands []program.Inner, kind program.Kind) {
	for _, inner := range commands {
		j.command(call{words: inner.Words, kind: max(kind, inner.Kind)})
	}
}

// line judges a command line that the current shell, or else a new one, will run.
func (j *judge) line(by string, text argv.Word, sameShell bool) {
	if text.Open {
		j.cannotFollow(by, "the command line comes from an expansion")
		return
	}
	if !j.spend(len(text.Text) + 1) {
		return
	}
	s, err := j.cache.parse(text.Text)
	switch {
	case errors.Is(err, errTooDeep):
		j.tooDeep()
	case err != nil:
		j.cannotFollow(by, "the command line is not valid bash ("+show(err.Error())+")")
	case j.remote && !j.isPortable(s):
	case sameShell:
		for _, name := range s.functions {
			if !j.foreign {
				j.declare(name, false)
			}
		}
		j.list(s.file.Stmts...)
	default:
		outer := j.shell
		j.shell = shell{dir: outer.dir, streams: outer.streams, foreign: true}
		j.stdin.text = nil // any command in it may read a part
		j.script(s)
		j.shell = outer
	}
}

func (j *judge) scriptOnStdin(c call, sameShell bool) {
	switch text := j.stdin.text; {
	case j.expanded && !j.stdin.fed:
		j.changes = true // the input was judged with the script
	case text == nil:
		j.cannotFollow(c.String(), "it takes its commands from standard input")
	default:
		j.fed(func() { j.line(c.String(), *text, sameShell) })
	}
}

// scriptOperand judges the FILE of "sh FILE" or "source FILE".
func (j *judge) scriptOperand(c call, file argv.Word, sameShell bool) {
	if sameShell && j.foreign {
		// Nothing judges its commands as they run, so it is like any interpreter's script.
		j.command(call{words: argv.Literal("sh", file.String())})
	}
	switch {
	case file.MaybeOption() && !file.Glob && (file.Final || j.stdin.fed):
		j.cannotFollow(c.String(), "its first argument comes from an expansion")
	case !file.Open:
		if path := j.abs(file.Text); path != "" {
			if f := j.restrict(target{name: baseName(path), path: path, place: inWorkspace}, &program.Facts{Args: &argv.Args{}}); f.explicit {
				f.Command = c.String()
				j.add(f)
			}
			j.scriptFile(path, false)
		}
	}
}

// maxScriptFiles limits how many files one judgement reads.
const maxScriptFiles = 32

var shellShebang = lazyre.New(`^#![^\n]*[/ ](ba|da|a|k|z)?sh\b`)

// scriptFile holds the commands that a shell script on disk spells out to the
// user's own deny and ask rules. The rest of it is code like any other, which
// the profile judges by who runs it.
func (j *judge) scriptFile(path string, byShebang bool) {
	if len(j.deny)+len(j.ask) == 0 || j.files[path] || len(j.files) >= maxScriptFiles {
		return
	}
	if j.files == nil {
		j.files = map[string]bool{}
	}
	j.files[path] = true
	if access := j.layout.Access(path); access == workspace.Outside || access == workspace.Hidden {
		return
	}
	src := readScript(path)
	if byShebang && bytes.HasPrefix(src, []byte("#!")) && !shellShebang().Match(src) {
		return
	}
	s, err := j.cache.parse(string(src))
	if err != nil {
		return
	}
	inner := &judge{Policy: j.Policy, depth: j.depth, budget: j.budget, files: j.files}
	inner.Verdict, inner.shell = Allow, shell{dir: j.dir, foreign: true}
	inner.divert = func(f finding) {
		if f.explicit && f.Verdict != Allow {
			f.Detail = "In " + quote(filepath.Base(path)) + ": " + f.Detail
			j.add(f)
		}
	}
	inner.script(s)
	j.spend(j.budget - inner.budget)
}

// readScript returns a file's content if it is regular, not too long, and text.
func readScript(path string) []byte {
	if info, err := os.Stat(path); err != nil || info.Size() > maxScript {
		return nil
	}
	src := workspace.ReadRegular(path, maxScript)
	if slices.Contains(src, 0) {
		return nil
	}
	return src
}

// hasNodeTool reports whether the project has installed a tool, so that npx need not fetch it.
func (j *judge) hasNodeTool(name string) bool {
	if j.remote || strings.ContainsAny(name, "/@") {
		return false
	}
	dir := j.root
	if j.dir != "" {
		dir = workspace.Resolve(j.dir)
	}
	for ; workspace.Within(j.root, dir) && j.payForPath(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, "node_modules", ".bin", name)); err == nil && !info.IsDir() {
			return true
		}
		if dir == j.root {
			break
		}
	}
	return false
}
