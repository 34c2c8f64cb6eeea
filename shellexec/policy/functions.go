package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// mayDeclare notes functions that may be defined by the time they are called.
// If one is not, its name runs a program, which is judged when it starts.
func (j *judge) mayDeclare(names []string) {
	if j.noRecheck {
		return
	}
	for _, name := range names {
		put(&j.functions, name, j.functions[name])
	}
}

// function judges a declaration. Its body may run anywhere, with any input.
func (j *judge) function(fn *syntax.FuncDecl) {
	dir := j.dir
	j.dir = ""
	j.aside(func() { j.subshell(fn.Body) })
	j.dir = dir
	if fn.Name != nil && !j.noRecheck {
		put(&j.bodies, fn.Name.Value, fn.Body)
	}
}

// isFunction reports whether a call is to a function. One that may not be
// defined yet does not hide a known program of that name.
func (j *judge) isFunction(c *call) bool {
	surely, declared := j.functions[c.words[0].Text]
	return surely || (declared || j.exported[c.words[0].Text]) && c.facts.Class == program.Unknown
}

// callKept reports whether name is a function of an earlier script, and judges it.
//
// With a listener, each program in it is judged when it starts. So the body is held
// only to the user's rules, like a sourced file, which is where most come from.
func (j *judge) callKept(name string) bool {
	src, ok := j.kept[name]
	if !ok || j.child {
		return false
	}
	if !j.files.seen[name+"()"] {
		put(&j.files.seen, name+"()", true)
		j.keptBody(name, src)
	}
	// Should the script remove the function, the name runs a program that nothing would see.
	return !j.noListener || !program.Known(name) && !slices.ContainsFunc(j.candidates(name), mayExist)
}

func (j *judge) keptBody(name, src string) {
	j.changes, j.RunsCode, j.setsPath, j.Functions = true, true, true, append(j.Functions, name)
	j.active(show(name), "function")
	if !j.noListener && !j.restricts() || !j.charge(len(src)) {
		return
	}
	switch s, err := parse(src); {
	case err != nil && j.noListener:
		j.cannotFollow(show(name), "the policy's parser rejects the function of that name")
	case j.noListener:
		outer := j.inKept
		j.inKept = true
		j.subshell(s.file.Stmts...)
		j.inKept = outer
	case err == nil:
		j.applyRules(s, "the function "+quote(name), false)
	}
}

// session judges s, and what earlier scripts left that any program may bring into play.
func (j *judge) session(s *script, sh Shell) {
	all := slices.Concat(sh.Env, sh.Vars)
	if !j.noListener && !j.runsAnyCode() {
		j.addedPath = filepath.SplitList(changedPath(sh.Env))
	}
	j.localURL = slices.ContainsFunc(sh.Env, func(pair string) bool {
		_, value, _ := strings.Cut(pair, "=")
		return isLocalURL(argv.Word{Text: value})
	})
	if j.script(s); j.programs {
		j.callKept("command_not_found_handle")
	}
	for _, pair := range all {
		j.subscript(pair)
	}
	switch {
	case !j.programs, len(all) == 0:
	case j.noListener:
		j.inherit(all)
	case !s.unsets && len(j.Functions) == 0:
		// What would stop the first program is asked ahead.
		j.inner(func(f finding) {
			if f.Verdict == Ask {
				j.add(f.Command, f)
			}
		}).inherit(sh.Env)
	}
}

// export judges functions once more, as the shells that inherit them will run them.
func (j *judge) export(names []string) {
	var bodies []*syntax.Stmt
	for _, name := range names {
		if body := j.bodies[name]; body != nil {
			delete(j.bodies, name)
			put(&j.exported, name, true)
			bodies = append(bodies, body)
		}
	}
	outer := j.shell
	for _, body := range bodies {
		j.shell = shell{flow: flow{unordered: true, stdin: input{fed: true}}, noRecheck: true, child: true}
		j.list(body)
	}
	j.shell = outer
}

// inherit judges the functions and variables that a program is about to inherit.
func (j *judge) inherit(env []string) {
	var functions [][2]string // as bash passes them on, which may call each other
	for _, pair := range env {
		if name, body, ok := strings.Cut(pair, "%%="); ok && strings.HasPrefix(name, "BASH_FUNC_") {
			name = strings.TrimPrefix(name, "BASH_FUNC_")
			put(&j.exported, name, true)
			functions = append(functions, [2]string{name, body})
		} else if name, value, _ := strings.Cut(pair, "="); name != "PATH" || !j.runsAnyCode() {
			// Where workspace programs run anyway, a PATH from a sourced file, such as
			// a virtual environment's, opens nothing: the program found is judged by its place.
			j.assign(name, argv.Word{Text: value})
		}
	}
	for _, f := range functions {
		j.line(show(f[0]), argv.Word{Text: f[0] + f[1]}, false)
	}
}
