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
func (j *judge) isFunction(c call, facts *program.Facts) bool {
	name := c.words[0].Text
	surely, declared := j.functions[name]
	declared = declared || j.exported[name]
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

// callKept reports whether c calls a function of an earlier script, and judges it.
//
// With a listener, each program in it is judged when it starts. So the body is held
// only to the user's rules, like a sourced file, which is where most come from.
func (j *judge) callKept(c call) bool {
	name := c.words[0].Text
	src, ok := j.kept[name]
	if !ok || !c.direct || j.child {
		return false
	}
	if src != "" {
		j.kept[name] = ""
		j.keptBody(name, src)
	}
	// Should the script remove the function, the name runs a program that nothing would see.
	return !j.noListener || !program.Known(name) && !j.exists(name)
}

func (j *judge) keptBody(name, src string) {
	j.changes, j.RunsCode, j.Functions = true, true, append(j.Functions, name)
	j.active(show(name), "function")
	if !j.noListener && len(j.deny)+len(j.ask) == 0 || !j.charge(len(src)) {
		return
	}
	s, err := j.cache.parse(src)
	switch {
	case err != nil && j.noListener:
		j.cannotFollow(show(name), "the policy's parser rejects the function of that name")
	case err != nil:
	case j.noListener:
		outer := j.inKept
		j.inKept = true
		j.subshell(s.file.Stmts...)
		j.inKept = outer
	default:
		j.applyRules(s, "the function "+quote(name))
	}
}

// keptState judges what earlier scripts left that any program may bring into play.
func (j *judge) keptState(env []string) {
	if j.programs {
		j.callKept(call{words: argv.Literal("command_not_found_handle"), direct: true})
	}
	for _, pair := range env {
		j.subscript(pair)
	}
	if j.programs && j.noListener {
		j.inherit(env)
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
		j.shell = shell{streams: streams{stdin: input{fed: true}}, noRecheck: true, child: true}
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
