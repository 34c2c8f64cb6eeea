//go:build unix

package bash

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

// The only commands that the library is given. No script can spell them, since
// a word cannot hold a NUL.
const (
	cmdResume = "\x00resume" // calls shell.next
	cmdScope  = "\x00scope"  // a function that does the same, in a new scope
	cmdHook   = "\x00hook"   // calls one of the program's hooks
)

// hidden starts the names of the variables that we keep among the script's.
const hidden = "__sinkguard_"

var resumeStmt = &syntax.Stmt{Cmd: call(cmdResume)}

type shellKey struct{}

func (sh *shell) startLibrary(dir string, env []string) error {
	// The library would invent these two, and make GID read-only.
	var absent []string
	given := expand.ListEnviron(env...)
	for _, name := range []string{"GID", "HOME"} {
		if !given.Get(name).IsSet() {
			absent = append(absent, name)
			env = append(slices.Clip(env), name+"=")
		}
	}
	level, _ := strconv.Atoi(given.Get("SHLVL").Str)
	lib, err := interp.New(
		interp.Dir(dir),
		interp.Env(expand.ListEnviron(append(slices.Clip(env), "SHLVL="+strconv.Itoa(level+1))...)),
		interp.CallHandler(sh.run.onCall),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return onExec }),
		interp.OpenHandler(func(context.Context, string, int, fs.FileMode) (io.ReadWriteCloser, error) {
			return nil, sh.run.unprepared()
		}),
		interp.ProcSubstHandler(func(context.Context, syntax.ProcOperator) (*interp.ProcSubstFile, error) {
			return nil, sh.run.unprepared()
		}),
		interp.ReadDirHandler2(readDir),
		interp.StatHandler(stat),
	)
	if err != nil {
		return err
	}
	lib.Reset()
	lib.Funcs = map[string]*syntax.Stmt{cmdScope: resumeStmt}
	sh.adopt(lib, exportOldDir, append([]string{"unset", "-v"}, absent...))
	return nil
}

var exportOldDir = &syntax.Block{Stmts: []*syntax.Stmt{
	{Cmd: &syntax.DeclClause{Variant: &syntax.Lit{Value: "export"}, Args: []*syntax.Assign{{Naked: true, Name: &syntax.Lit{Value: "OLDPWD"}}}}},
	resumeStmt,
}}

// adopt makes lib this shell's library. Each call of it copies every variable, so
// one does all the setting up: first, which ends in cmdResume, and then any builtin.
func (sh *shell) adopt(lib *interp.Runner, first syntax.Command, builtin []string) {
	sh.lib, sh.libCtx = lib, context.WithValue(sh.run.ctx, shellKey{}, sh)
	_ = interp.StdIO(nil, libOutput{sh}, libErrors{sh})(lib) // fails only on a stdin
	vars := expand.ListEnviron()
	sh.resume(first, func(ctx context.Context, _ []string) {
		if vars = sh.vars; builtin != nil {
			_ = interp.HandlerCtx(ctx).Builtin(ctx, builtin) // it is ours, and cannot fail
		}
	})
	sh.vars = vars
}

type (
	libOutput struct{ sh *shell }
	libErrors struct{ sh *shell }
)

func (w libOutput) Write(p []byte) (int, error) {
	w.sh.print(string(p))
	return len(p), nil
}

func (w libErrors) Write(p []byte) (int, error) {
	if strings.HasPrefix(string(p), "multiple extglob") {
		w.sh.refuse(&Unsupported{"a pattern with more than one !(...)", "use two tests, or " + useBash})
	}
	if strings.HasPrefix(string(p), "negative array index") {
		w.sh.refuse(&Unsupported{"a computed subscript that lies before the start of its array", "test ${#name[@]} first"})
	}
	w.sh.fail(0, "%s", strings.TrimSuffix(strings.ReplaceAll(string(p), hidden, ""), "\n"))
	return len(p), nil
}

// unprepared stops a script in which the library found a command by itself. It
// does so when arithmetic evaluates a value such as 'a[$(cmd)]'.
func (r *run) unprepared() error {
	u := &Unsupported{"a command substitution inside a value that is evaluated as arithmetic", "run the command first and use its result"}
	r.stop(u)
	return u
}

func (r *run) onCall(_ context.Context, args []string) ([]string, error) {
	if name := args[0]; name != cmdResume && name != cmdScope && name != cmdHook {
		return nil, r.unprepared()
	}
	return args, nil
}

func onExec(ctx context.Context, args []string) error {
	sh, hc := ctx.Value(shellKey{}).(*shell), interp.HandlerCtx(ctx)
	if args[0] == cmdHook {
		n, _ := strconv.Atoi(args[1])
		sh.runHook(sh.prog.hooks[n], hc.Stdout)
		return nil
	}
	outer := sh.vars
	sh.vars = hc.Env
	sh.next(ctx, args[1:])
	sh.vars = outer
	return nil
}

// resume has the library run cmd, which ends in cmdResume or cmdScope, and calls
// next from there: with the words expanded, and inside any scope that cmd opens.
// If an expansion fails first, the shell drops the line or exits, as bash does.
func (sh *shell) resume(cmd syntax.Command, next func(ctx context.Context, args []string)) {
	outer, reached := sh.next, false
	sh.next = func(ctx context.Context, args []string) {
		if reached = true; sh.flow == flowOn {
			next(ctx, args)
		}
	}
	_ = sh.lib.Run(sh.libCtx, cmd) // what matters is whether next was reached
	sh.next = outer
	switch {
	case reached || sh.flow != flowOn:
	case !sh.lib.Exited():
		sh.flow, sh.status = flowAbandon, 1
	case sh.options["errexit"]:
		sh.exit(1)
	default:
		sh.exit(sh.unboundStatus)
	}
}

// libRun has the library run a command that starts nothing, and returns its status.
func (sh *shell) libRun(cmd syntax.Command) int {
	status := -1
	sh.resume(&syntax.Block{Stmts: []*syntax.Stmt{{Cmd: cmd}, resumeStmt}}, func(ctx context.Context, _ []string) {
		status = interp.HandlerCtx(ctx).LastExitStatus
	})
	if status < 0 {
		return max(sh.status, 1)
	}
	return status
}

// libBuiltin runs one of the library's builtins.
func (sh *shell) libBuiltin(args []string) (status int) {
	sh.resume(resumeStmt.Cmd, func(ctx context.Context, _ []string) {
		if interp.HandlerCtx(ctx).Builtin(ctx, args) != nil {
			status = 1
		}
	})
	return status
}

func (sh *shell) libDeclare(variant string, args ...*syntax.Assign) int {
	return sh.libRun(&syntax.DeclClause{Variant: &syntax.Lit{Value: variant}, Args: args})
}

// readDir treats a folder that may not be listed as an empty one. The library
// lists every folder on the way to a glob, and a sandbox lets few be listed.
func readDir(_ context.Context, path string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrPermission) {
		if _, err := os.Stat(path); err != nil {
			return nil, fs.ErrNotExist
		}
		return nil, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(path); err == nil {
			return nil, syscall.ENOTDIR // a broken link still matches
		}
	}
	return entries, err
}

func stat(ctx context.Context, path string, follow bool) (fs.FileInfo, error) {
	if !follow {
		return os.Lstat(path)
	}
	if sh, ok := ctx.Value(shellKey{}).(*shell); ok && devicePath(path) {
		if n, ok := fd.Named(path); ok {
			if sh.fds[n] == nil {
				return nil, fs.ErrNotExist
			}
			return sh.fds[n].OS.Stat()
		}
	}
	return os.Stat(path)
}

func devicePath(path string) bool {
	return strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/")
}

// quoted is a word that expands to s.
func quoted(s string) *syntax.Word { return word(&syntax.SglQuoted{Value: s}) }

func word(parts ...syntax.WordPart) *syntax.Word { return &syntax.Word{Parts: parts} }

func param(name string) *syntax.ParamExp { return &syntax.ParamExp{Param: &syntax.Lit{Value: name}} }

func call(args ...string) *syntax.CallExpr {
	c := &syntax.CallExpr{Args: make([]*syntax.Word, len(args))}
	for i, arg := range args {
		c.Args[i] = quoted(arg)
	}
	return c
}
