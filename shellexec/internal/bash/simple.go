//go:build unix

package bash

import (
	"context"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// simple runs a simple command in bash's order: words, assignments,
// redirections, and then the command.
func (sh *shell) simple(st *syntax.Stmt, cmd *syntax.CallExpr) {
	sh.refresh()
	sh.substStatus = 0
	args := sh.fields(cmd.Args...)
	if len(args) == 0 {
		for _, as := range cmd.Assigns {
			if !sh.halted() {
				sh.assignment(as)
			}
		}
		sh.redirected(st, func() { sh.finish(sh.substStatus) })
		sh.lastArg = ""
		return
	}
	sh.withAssignments(cmd.Assigns, func() {
		if sh.options["xtrace"] {
			sh.trace(traced(args))
		}
		sh.dispatch(st, args, nil)
	})
	sh.lastArg = args[len(args)-1]
}

// withAssignments runs body with the variables of `A=1 B=2 cmd` in force. Each gets
// a scope of its own, so that the hooks in the next value see it.
func (sh *shell) withAssignments(assigns []*syntax.Assign, body func()) {
	switch {
	case sh.halted():
	case len(assigns) == 0:
		body()
	default:
		cmd, name := call(cmdResume), assigns[0].Name.Value
		cmd.Assigns = []*syntax.Assign{sh.adaptedValue(assigns[0])}
		sh.resume(cmd, func(context.Context, []string) {
			sh.traceValue(name+"=", sh.get(name))
			sh.withAssignments(assigns[1:], body)
		})
	}
}

// dispatch finds out what args names, has it judged, and runs it. If instead is
// not nil, it is run in place of the builtin.
func (sh *shell) dispatch(st *syntax.Stmt, args []string, instead builtin) {
	if fn, ok := sh.funcs[args[0]]; ok {
		sh.started(0)
		sh.redirected(st, func() { sh.callFunction(fn, args) })
		return
	}
	t, ok := sh.resolve(args)
	if !ok {
		return
	}
	if t.inPlace = st == sh.final && len(sh.traps) == 0; t.replace {
		t.inPlace = sh.subshells == 0
	}
	if instead != nil {
		t.builtin = instead
	}
	if t.builtin != nil {
		sh.started(0)
	}
	if t.builtin != nil && t.Args[0] == "exec" {
		sh.finish(boolStatus(sh.redirect(st.Redirs, nil)))
		return
	}
	sh.redirected(st, func() {
		outer := sh.step
		if sh.step = nil; !slices.Contains([]string{"eval", "source", "."}, t.Args[0]) {
			sh.step = sh.run.steps.add(sh.steps, sh.prog.texts[st.Cmd], sh.fds[1] != nil && sh.fds[1].OS == sh.run.Stdout)
		}
		if t.builtin != nil {
			sh.finish(t.builtin(sh, t.Args))
		} else {
			sh.finish(sh.external(t))
		}
		sh.step.end()
		sh.step = outer
	})
	if t.replace && !sh.halted() {
		if t.Path != "" {
			sh.setTrap("EXIT", "-")
		}
		sh.exit(sh.status)
	}
}

// A target is the builtin or the program that a command comes down to.
type target struct {
	Command
	builtin builtin
	file    string // Path, as the script or PATH spells it
	replace bool   // by exec: the shell ends with it
	inPlace bool   // bash would become the program rather than fork, and lower SHLVL
	argv0   string // by exec -a
}

// resolve looks through command, builtin and exec, and has each layer judged.
func (sh *shell) resolve(args []string) (t target, ok bool) {
	bare, path := false, sh.get("PATH")
	for {
		t.Command, t.builtin = Command{Args: args, Dir: sh.lib.Dir}, nil
		if !t.replace {
			t.builtin = builtins[args[0]]
		}
		if t.builtin == nil {
			t.file = sh.locate(args[0], path)
			t.Path = sh.abs(t.file)
		} else if u := unsupportedCall(args); u != nil {
			sh.refuse(u)
			return t, false
		}
		if !bare && t.builtin == nil {
			t.Env = sh.environ()
		}
		if !sh.judge(t.Command) {
			return t, false
		}
		spec, wrapper := wrappers[args[0]]
		if t.builtin == nil || !wrapper {
			return t, true
		}
		opts, rest, err := parseOptions(args[1:], spec)
		if err != nil || len(rest) == 0 || opts.has('v') || opts.has('V') || args[0] == "builtin" && builtins[rest[0]] == nil {
			return t, true
		}
		if opts.has('p') {
			path = standardPath
		}
		t.replace, t.argv0, bare, args = args[0] == "exec", opts['a'], opts.has('c'), rest
	}
}

// wrappers are the builtins that run another command, with their options.
var wrappers = map[string]string{"command": "pvV", "builtin": "", "exec": "ca:"}

func (sh *shell) judge(cmd Command) bool {
	if sh.run.Judge != nil {
		sh.run.judging.Lock()
		defer sh.run.judging.Unlock()
		if sh.ctx.Err() != nil {
			return false
		}
		if err := sh.run.Judge(cmd); err != nil {
			sh.run.stop(err)
		}
	}
	return sh.ctx.Err() == nil
}

// exported lists the exported variables as NAME=value, sorted.
func (sh *shell) exported() []string {
	values := make(map[string]string, len(sh.run.Env))
	for name, v := range sh.vars.Each { // the innermost comes last
		if v.IsSet() && v.Exported && isScalar(v) && !strings.HasPrefix(name, hidden) {
			values[name] = v.Str
		} else if v.IsSet() || !v.Local {
			delete(values, name)
		}
	}
	env := make([]string, 0, len(values))
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

// environ is what a program gets: the exported variables and functions.
func (sh *shell) environ() []string {
	env := sh.exported()
	for name, fn := range sh.funcs {
		if fn.exported {
			env = append(env, functionPrefix+name+"%%=() { "+fn.text+"\n}")
		}
	}
	return env
}

const functionPrefix = "BASH_FUNC_"
