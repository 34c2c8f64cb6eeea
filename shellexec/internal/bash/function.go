//go:build unix

package bash

import (
	"context"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A function remembers its program, whose hooks its words call.
type function struct {
	body     *syntax.Stmt
	prog     *program
	text     string
	exported bool
}

func (fn function) definition(name string) string { return name + " () \n" + fn.text + "\n" }

// A frame is a function call or a sourced file.
type frame struct {
	name, file string
	line       uint            // of the call
	options    map[string]bool // to go back to, after local -
}

func (sh *shell) callFunction(fn function, args []string) {
	prog, loops, line, paramsSet := sh.prog, sh.loops, sh.line, sh.paramsSet
	defer sh.hideTrap("ERR")()
	defer sh.hideTrap("RETURN")()
	sh.frames = append(sh.frames, frame{name: args[0], file: fn.prog.file, line: line})
	sh.deeper(args[0], func() {
		sh.resume(call(append([]string{cmdScope}, args[1:]...)...), func(context.Context, []string) {
			sh.prog, sh.loops = fn.prog, 0
			sh.stmt(fn.body)
			sh.returned()
		})
	})
	if saved := sh.frames[len(sh.frames)-1].options; saved != nil {
		for _, name := range setNames {
			sh.setOption(name, saved[name])
		}
	}
	sh.frames = sh.frames[:len(sh.frames)-1]
	sh.prog, sh.loops, sh.line, sh.paramsSet = prog, loops, line, paramsSet
}

// returned ends a function or a sourced file. The RETURN trap sees the status from
// before any return, and cannot change the one that it gave.
func (sh *shell) returned() {
	status := sh.status
	if sh.flow == flowReturn {
		sh.flow, sh.status = flowOn, sh.beforeReturn
	}
	if !sh.halted() {
		sh.trap("RETURN")
	}
	if sh.flow == flowReturn {
		sh.flow = flowOn
	}
	sh.finish(status)
}

func (sh *shell) declareFunctions(names []string, on, off string) (status int) {
	all := len(names) == 0
	if all {
		names = slices.Sorted(maps.Keys(sh.funcs))
	}
	for _, name := range names {
		fn, ok := sh.funcs[name]
		switch export := strings.Contains(on, "x"); {
		case !ok && export:
			status = sh.fail(1, "%s: not a function", name)
		case !ok:
			status = 1
		case !all && (export || off != ""):
			fn.exported = export
			sh.funcs[name] = fn
		case !all && strings.Contains(on, "r"):
			return sh.refuse(&Unsupported{"a read-only function", "leave readonly out"})
		case export && !fn.exported:
		case !strings.Contains(on, "F"):
			sh.print(fn.definition(name))
		case all:
			sh.print("declare -f " + name + "\n")
		default:
			sh.print(name + "\n")
		}
	}
	return status
}
