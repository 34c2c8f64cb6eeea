package policy

import (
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
	j.withUnknownStdin(func() { j.subshell(fn.Body) })
	j.dir = dir
	if fn.Name != nil && !j.noRecheck {
		put(&j.bodies, fn.Name.Value, fn.Body)
	}
}

// isFunction reports whether a call is to a function. One that may not be
// defined yet does not hide a known program of that name.
func (j *judge) isFunction(c call, t target, facts *program.Facts) bool {
	name := c.words[0].Text
	surely, declared := j.functions[name]
	// After expansion, the text of an eval or a trap may call functions that are not in view.
	declared = declared || j.exported[name] || j.expanded && !j.noRecheck && t.place == installed
	return c.direct && (surely || declared && facts.Class == program.Unknown)
}

// callFunction judges a call whose body is judged where it is declared.
func (j *judge) callFunction(c call, t target, facts *program.Facts) {
	if f := j.restrict(t, facts); f.Verdict != "" {
		f.Command = c.String()
		j.add(f)
	}
	j.dir = "" // the function may change it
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
		j.shell = shell{streams: streams{stdin: input{fed: true}}, noRecheck: true}
		j.list(body)
	}
	j.shell = outer
}

// exportedFunction reads an environment entry in which bash passes a function on.
func exportedFunction(pair string) (name, body string, ok bool) {
	if rest, found := strings.CutPrefix(pair, "BASH_FUNC_"); found {
		return strings.Cut(rest, "%%=")
	}
	return "", "", false
}

// inheritFunctions judges the functions in a program's environment.
func (j *judge) inheritFunctions(env []string) {
	for _, pair := range env {
		if name, _, ok := exportedFunction(pair); ok {
			put(&j.exported, name, true)
		}
	}
	for _, pair := range env {
		if name, body, ok := exportedFunction(pair); ok {
			j.line(show(name), argv.Word{Text: name + body}, false)
		}
	}
}
