//go:build unix

package bash

import (
	"strconv"
	"strings"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/format"
)

// A builtin gets its own name as args[0], and returns its status.
type builtin func(sh *shell, args []string) int

var builtins map[string]builtin

func init() {
	succeed := func(*shell, []string) int { return 0 }
	declare := func(sh *shell, args []string) int { return sh.declare(args, nil) }
	noJobControl := func(sh *shell, args []string) int { return sh.fail(1, "%s: no job control", args[0]) }
	builtins = map[string]builtin{
		":": succeed, "true": succeed, "false": func(*shell, []string) int { return 1 },
		"complete": succeed, "history": succeed, // both are empty without a terminal
		"declare": declare, "typeset": declare, "local": declare, "export": declare, "readonly": declare,
		"fg": noJobControl, "bg": noJobControl,
		"alias": withOptions("p", (*shell).alias), "unalias": withOptions("a", (*shell).unalias), "shift": (*shell).libBuiltin,
		"break": (*shell).leaveLoop, "continue": (*shell).leaveLoop,
		"exit": (*shell).leave, "return": (*shell).leave,
		"test": (*shell).test, "[": (*shell).test,

		".":         withOptions("", (*shell).source),
		"source":    withOptions("", (*shell).source),
		"builtin":   withOptions("", (*shell).notABuiltin),
		"cd":        withOptions("LPe", (*shell).cd),
		"command":   withOptions(wrappers["command"], (*shell).describeCommands),
		"compgen":   withOptions(compgenOptions, (*shell).compgen),
		"dirs":      withOptions("clpv", (*shell).listDirs),
		"disown":    withOptions("ahr", (*shell).disown),
		"echo":      func(sh *shell, args []string) int { return sh.print(format.Echo(args[1:])) },
		"eval":      withOptions("", func(sh *shell, _ options, args []string) int { return sh.evaluate(strings.Join(args, " "), "eval") }),
		"exec":      succeed,
		"getopts":   (*shell).getopts,
		"hash":      withOptions(hashOptions, (*shell).hash),
		"jobs":      withOptions("lnprs", (*shell).listJobs),
		"kill":      (*shell).killBuiltin,
		"let":       (*shell).let,
		"logout":    func(sh *shell, _ []string) int { return sh.fail(1, "logout: not login shell: use `exit'") },
		"mapfile":   withOptions(mapfileOptions, (*shell).mapfile),
		"readarray": withOptions(mapfileOptions, (*shell).mapfile),
		"popd":      (*shell).popd,
		"printf":    withOptions("v:", (*shell).printf),
		"pushd":     (*shell).pushd,
		"pwd":       withOptions("LP", (*shell).pwd),
		"read":      withOptions("ersa:d:i:n:N:p:t:u:", (*shell).read),
		"set":       (*shell).set,
		"shopt":     withOptions("supqo", (*shell).shopt),
		"times":     (*shell).times,
		"trap":      withOptions("lp", (*shell).trapBuiltin),
		"type":      withOptions("afptP", (*shell).typeBuiltin),
		"ulimit":    (*shell).ulimit,
		"umask":     withOptions("pS", (*shell).umaskBuiltin),
		"unset":     withOptions("fvn", (*shell).unset),
		"wait":      withOptions("fnp:", (*shell).wait),
	}
	for _, name := range missingBuiltins {
		builtins[name] = func(sh *shell, args []string) int { return sh.refuse(unsupportedCall(args)) }
	}
}

func withOptions(spec string, run func(*shell, options, []string) int) builtin {
	return func(sh *shell, args []string) int {
		opts, rest, err := parseOptions(args[1:], spec)
		if err != nil {
			return sh.fail(2, "%s: %v", args[0], err)
		}
		return run(sh, opts, rest)
	}
}

func (sh *shell) notABuiltin(_ options, args []string) int {
	if len(args) == 0 {
		return 0
	}
	return sh.fail(1, "builtin: %s: not a shell builtin", args[0])
}

// leave is exit and return.
func (sh *shell) leave(args []string) int {
	status := sh.status
	if sh.runningTrap != "" && args[0] == "exit" {
		status = sh.beforeTrap
	}
	if args[0] == "return" && len(sh.frames) == 0 {
		return sh.fail(2, "return: can only `return' from a function or sourced script")
	}
	if len(args) > 2 {
		return sh.exit(sh.fail(1, "%s: too many arguments", args[0]))
	} else if len(args) == 2 {
		var err error
		if status, err = strconv.Atoi(strings.TrimSpace(args[1])); err != nil {
			status = sh.fail(2, "%s: %s: numeric argument required", args[0], args[1])
		}
	}
	if args[0] == "exit" {
		sh.status = status & 0xff
		if sh.runningTrap == "" { // the trap sees the locals and the redirections of the function that exits
			sh.trap("EXIT")
			sh.setTrap("EXIT", "-")
		}
		return sh.exit(sh.status)
	}
	sh.flow, sh.beforeReturn = flowReturn, sh.status
	return status
}

// leaveLoop is break and continue.
func (sh *shell) leaveLoop(args []string) (status int) {
	if sh.loops == 0 {
		return sh.fail(0, "%s: only meaningful in a `for', `while', or `until' loop", args[0])
	}
	levels, err := 1, error(nil)
	if len(args) > 1 {
		if levels, err = strconv.Atoi(args[1]); err != nil {
			return sh.exit(sh.fail(128, "%s: %s: numeric argument required", args[0], args[1]))
		}
	}
	if sh.flow = flowBreak; levels < 1 {
		levels, status = sh.loops, sh.fail(1, "%s: %d: loop count out of range", args[0], levels)
	} else if args[0] == "continue" {
		sh.flow = flowContinue
	}
	sh.levels = min(levels, sh.loops)
	return status
}

func (sh *shell) let(args []string) int {
	clause := &syntax.LetClause{}
	for _, arg := range args[1:] {
		clause.Exprs = append(clause.Exprs, quoted(arg))
	}
	return sh.libRun(clause)
}

func (sh *shell) printf(opts options, args []string) (status int) {
	if len(args) == 0 {
		return sh.fail(2, "printf: usage: printf [-v var] format [arguments]")
	}
	for _, arg := range args[1:] {
		if strings.Contains(args[0], "%q") || strings.HasPrefix(arg, "'") && strings.Contains(args[0], "%d") {
			sh.checkLocale(arg)
		}
	}
	zone := time.Local
	if name := sh.vars.Get("TZ"); name.Exported && strings.Contains(args[0], ")T") {
		if loaded, err := time.LoadLocation(name.Str); err == nil {
			zone = loaded
		}
	}
	out, errs := format.Printf(args[0], args[1:], zone)
	for _, err := range errs {
		status = sh.fail(1, "printf: %v", err)
	}
	if opts.has('v') {
		out, _, _ = strings.Cut(out, "\x00")
		return max(status, 2*boolStatus(sh.setVar(opts['v'], out)))
	}
	return max(status, sh.print(out))
}

// ulimit answers with the limits that a child gets, so it asks one. The Go
// runtime has changed those of this process. It sets none, but takes ulimit -c 0
// if that holds already.
func (sh *shell) ulimit(args []string) int {
	if forbidsCores(args[1:]) {
		var limit syscall.Rlimit
		if syscall.Getrlimit(syscall.RLIMIT_CORE, &limit) != nil || limit.Cur != 0 {
			return sh.refuse(&settingALimit)
		}
		return 0
	}
	path := sh.findProgram("bash", standardPath)
	if path == "" {
		return sh.refuse(&Unsupported{"ulimit without bash installed", "use sh -c 'ulimit ...'"})
	}
	return sh.external(target{Command: Command{Args: append([]string{"bash", "-c", `ulimit "$@"`, "bash"}, args[1:]...), Path: path, Dir: "/"}})
}
