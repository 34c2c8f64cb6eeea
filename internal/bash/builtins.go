//go:build unix

package bash

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/bash/format"
	"github.com/sinkguard/sinkguard/internal/lazyre"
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
	if sh.inTrap && args[0] == "exit" {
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
		if !sh.inTrap { // the trap sees the locals and the redirections of the function that exits
			sh.trap("EXIT")
			sh.setTrap("EXIT", "-")
		}
		return sh.exit(sh.status)
	}
	sh.flow = flowReturn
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

// evaluated stands for the file of text that has none: that of eval or a trap.
const evaluated = "eval"

func (sh *shell) evaluate(src, what string) int {
	prog, err := load(src, evaluated)
	if err != nil {
		return sh.unloadable(err)
	}
	sh.nested++
	sh.deeper(what, func() { sh.program(prog) })
	sh.nested--
	return sh.status
}

func (sh *shell) source(_ options, args []string) int {
	if len(args) == 0 {
		return sh.fail(2, "source: filename argument required")
	}
	file := args[0]
	sh.candidates(file, sh.get("PATH"), func(found string, _ bool) bool { file = found; return false })
	src, err := sh.readSource(file)
	if err != nil {
		return sh.fail(1, "%s: %s", args[0], reason(err))
	}
	prog, err := load(string(src), file)
	if err != nil {
		return sh.unloadable(err)
	}
	params, line := sh.lib.Params, sh.line
	if len(args) > 1 {
		sh.lib.Params, sh.paramsSet = args[1:], false
		defer func() {
			if !sh.paramsSet || len(sh.frames) > 0 {
				sh.lib.Params = params
			}
		}()
	}
	sh.frames = append(sh.frames, frame{name: "source", file: file, line: line})
	sh.nested++
	sh.deeper("source", func() { sh.program(prog) })
	sh.nested--
	sh.frames, sh.line = sh.frames[:len(sh.frames)-1], line
	if sh.flow == flowReturn {
		sh.flow = flowOn
	}
	return sh.status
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
		sh.checkLocale(arg, strings.Contains(args[0], "%q") || strings.HasPrefix(arg, "'") && strings.Contains(args[0], "%d"), false)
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

func (sh *shell) umaskBuiltin(opts options, args []string) int {
	// The library reads and prints every form. Asking it for the number afterwards
	// gives the mask to use for children too.
	var out strings.Builder
	status := 0
	sh.resume(resumeStmt.Cmd, func(ctx context.Context, _ []string) {
		umask := func(args ...string) bool {
			return interp.HandlerCtx(ctx).Builtin(ctx, append([]string{"umask"}, args...)) == nil
		}
		var flags []string
		for letter := range opts {
			flags = append(flags, "-"+string(letter))
		}
		umask(fmt.Sprintf("%o", uint32(sh.umask)))
		status = boolStatus(umask(slices.Concat(flags, []string{"--"}, args)...))
		_ = interp.StdIO(nil, &out, libErrors{sh})(sh.lib)
		umask()
		_ = interp.StdIO(nil, libOutput{sh}, libErrors{sh})(sh.lib)
	})
	if mask, err := strconv.ParseUint(strings.TrimSpace(out.String()), 8, 32); err == nil {
		sh.umask = fs.FileMode(mask)
	}
	return status
}

// ulimit answers with the limits that a child gets, so it asks one. The Go
// runtime has changed those of this process.
func (sh *shell) ulimit(args []string) int {
	path := sh.findProgram("bash", standardPath)
	if path == "" {
		return sh.refuse(&Unsupported{"ulimit without bash installed", "use sh -c 'ulimit ...'"})
	}
	return sh.external(target{Command: Command{Args: append([]string{"bash", "-c", `ulimit "$@"`, "bash"}, args[1:]...), Path: path, Dir: "/"}})
}

func (sh *shell) times([]string) int {
	return sh.print(formatTimes("0m0.000s 0m0.000s\n%3lU %3lS\n", 0, time.Duration(sh.run.userTime.Load()), time.Duration(sh.run.sysTime.Load())))
}

var timeField = lazyre.New(`%(?:[%P]|(\d?)(l?)[RUS])`)

// formatTimes fills in a TIMEFORMAT.
func formatTimes(layout string, elapsed, user, sys time.Duration) string {
	return timeField().ReplaceAllStringFunc(layout, func(field string) string {
		m, letter := timeField().FindStringSubmatch(field), field[len(field)-1]
		digits, _ := strconv.Atoi(cmp.Or(m[1], "3"))
		d := map[byte]time.Duration{'R': elapsed, 'U': user, 'S': sys}[letter]
		switch {
		case letter == '%':
			return "%"
		case letter == 'P':
			return fmt.Sprintf("%.2f", 100*float64(user+sys)/float64(max(elapsed, 1)))
		case m[2] == "l":
			return fmt.Sprintf("%dm%.*fs", int(d.Minutes()), min(digits, 3), (d % time.Minute).Seconds())
		}
		return fmt.Sprintf("%.*f", min(digits, 3), d.Seconds())
	})
}
