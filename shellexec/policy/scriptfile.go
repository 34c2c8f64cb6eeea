package policy

import (
	"errors"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// The commands that a shell script on disk spells out are held to the user's own
// deny and ask rules. The rest of it is code like any other, which the profile
// judges by who runs it.

// filesBudget pays for all the files of one judgement, besides the budget of each.
const filesBudget = 4 * fullBudget

// scriptFiles is what a judgement has read from disk.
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

// scriptOperand judges "sh FILE ARG..." or "source FILE ARG...". words starts with FILE.
func (j *judge) scriptOperand(c call, words []argv.Word, sameShell bool) {
	file, by := words[0], newShell
	if sameShell && j.noRecheck {
		// Nothing judges its commands as they run, so it is like any interpreter's script.
		j.command(call{words: argv.Literal("sh", file.String())})
	} else if sameShell {
		by = ownShell
	}
	switch {
	case sameShell && j.noListener && j.mode != Remote &&
		(j.writes != Allow || file.Open && len(j.deny)+len(j.ask) > 0):
		j.cannotFollow(c.String(), "nothing would hold the file's commands to the user's rules")
	case file.MaybeOption() && !file.Glob && (file.Final || j.stdin.fed):
		j.cannotFollow(c.String(), "its first argument comes from an expansion")
	case !file.Open:
		if path := j.abs(file.Text); path != "" {
			t := target{name: baseName(path), path: path, place: inWorkspace}
			if f := j.restrict(t, program.Lookup(t.name).Inspect(t.name, words[1:])); f.Verdict != "" {
				f.Command = c.String()
				j.add(f)
			}
			j.scriptFile(c, path, by)
		}
	}
}

// scriptFile judges the file that c runs. One that cannot be judged to its end asks.
func (j *judge) scriptFile(c call, path string, by runner) {
	if len(j.deny)+len(j.ask) == 0 {
		return
	}
	if j.files == nil {
		j.files = &scriptFiles{}
	}
	if access := j.access(path); j.files.seen[path] || access == workspace.Outside || access == workspace.Hidden {
		return
	}
	if by == kernel && !isShellScript(string(workspace.ReadRegular(path, maxFirstLine))) {
		return
	}
	put(&j.files.seen, path, true)
	child := j.child
	defer func() { j.child = child }()
	j.child = child || by != ownShell
	if why := j.judgeFile(path); why != "" && by != ownShell {
		f := j.unknowable(c.String(), "the user's rules cannot be checked, as "+quote(filepath.Base(path))+" "+why)
		f.suggestion, f.explicit = "Send the commands that you need from it, or ask the user to run it.", true
		j.add(f)
	}
}

// judgeFile returns what kept it from reaching the script's end, or "".
func (j *judge) judgeFile(path string) (why string) {
	const tooLarge = "is too long or nests too deeply"
	if j.files.spent > filesBudget {
		return "is past the limit on the scripts read for one call"
	}
	src := string(workspace.ReadRegular(path, maxScript+1))
	j.files.spent += searchCost + len(src)
	s, err := j.parseFile(src)
	switch {
	case errors.Is(err, errTooDeep), errors.Is(err, errTooLong):
		return tooLarge
	case err != nil:
		return "is not valid bash (" + show(err.Error()) + ")"
	}
	if !j.applyRules(s, quote(filepath.Base(path))) {
		return tooLarge
	}
	return ""
}

// applyRules holds the commands that s spells out to the user's deny and ask rules.
// It reports whether it reached the end.
func (j *judge) applyRules(s *script, where string) bool {
	if j.files == nil {
		j.files = &scriptFiles{}
	}
	inner := &judge{Policy: j.Policy, depth: j.depth + 1, budget: fullBudget, files: j.files, kept: j.kept}
	inner.Verdict, inner.shell = Allow, shell{dir: j.dir, noRecheck: true, child: j.child}
	inner.divert = func(f finding) {
		if f.explicit && f.Verdict != Allow {
			f.Detail = "In " + where + ": " + f.Detail
			j.add(f)
		}
	}
	inner.script(s)
	j.files.spent += fullBudget - inner.budget
	return inner.budget >= 0
}

var errTooLong = errors.New("too long")

// parseFile parses a script that may end in something else: an archive after
// "exit", or another language after "exec".
func (j *judge) parseFile(src string) (s *script, err error) {
	if len(src) > maxScript {
		err = errTooLong
	} else if s, err = j.cache.parse(src); err == nil {
		return s, nil
	}
	ends := false
	start := leadingStatements(src, func(stmt *syntax.Stmt) bool { ends = endsScript(stmt); return ends })
	if !ends {
		return nil, err
	}
	return j.cache.parse(start)
}

// endsScript reports whether a shell reads nothing after a top-level statement.
func endsScript(stmt *syntax.Stmt) bool {
	c, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(c.Args) == 0 || stmt.Background {
		return false
	}
	name := argv.Reader{}.Value(c.Args[0])
	return name.Is("exit") || name.Is("exec") && len(c.Args) > 1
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
