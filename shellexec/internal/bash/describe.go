//go:build unix

package bash

import "mvdan.cc/sh/v3/syntax"

// A meaning is one thing that a name can stand for as a command.
type meaning struct {
	kind     string // as type -t prints it
	path     string // of a file
	sentence string
}

// meanings lists what name stands for, first what would run.
func (sh *shell) meanings(name string, opts options) (list []meaning) {
	if !opts.has('P') {
		if syntax.IsKeyword(name) || name == "elif" {
			list = append(list, meaning{"keyword", "", name + " is a shell keyword\n"})
		}
		if fn, ok := sh.funcs[name]; ok && !opts.has('f') {
			list = append(list, meaning{"function", "", name + " is a function\n" + fn.definition(name)})
		}
		if builtins[name] != nil {
			list = append(list, meaning{"builtin", "", name + " is a shell builtin\n"})
		}
	}
	if h := sh.recall(name); h != nil && len(list) == 0 && !opts.has('a') {
		h.hits++
		return []meaning{{"file", h.file, name + " is hashed (" + h.file + ")\n"}}
	}
	sh.candidates(name, sh.get("PATH"), func(file string, runnable bool) bool {
		if runnable {
			list = append(list, meaning{"file", file, name + " is " + file + "\n"})
		}
		return !runnable || opts.has('a')
	})
	if !opts.has('a') {
		return list[:min(1, len(list))]
	}
	return list
}

func (sh *shell) typeBuiltin(opts options, names []string) (status int) {
	pathOnly := opts.has('p') || opts.has('P')
	for _, name := range names {
		list := sh.meanings(name, opts)
		if len(list) == 0 {
			if status = 1; !pathOnly && !opts.has('t') {
				sh.fail(1, "type: %s: not found", name)
			}
		}
		for _, m := range list {
			switch {
			case opts.has('t'):
				sh.print(m.kind + "\n")
			case !pathOnly:
				sh.print(m.sentence)
			case m.path != "":
				sh.print(m.path + "\n")
			}
		}
	}
	return status
}

// describeCommands is command -v and -V. It succeeds if any name is known.
func (sh *shell) describeCommands(opts options, names []string) int {
	status := boolStatus(len(names) == 0)
	for _, name := range names {
		switch list := sh.meanings(name, nil); {
		case len(list) == 0 && opts.has('V'):
			sh.fail(1, "command: %s: not found", name)
		case len(list) == 0:
		case opts.has('V'):
			status = sh.print(list[0].sentence)
		case list[0].path != "":
			status = sh.print(list[0].path + "\n")
		default:
			status = sh.print(name + "\n")
		}
	}
	return status
}
