//go:build unix

package bash

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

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
	sh.returned()
	return sh.status
}

// readSource reads a script from a file, up to a size that is safe to parse.
func (sh *shell) readSource(name string) ([]byte, error) {
	const limit = 4 << 20
	f, err := sh.open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Release()
	src, err := io.ReadAll(io.LimitReader(f.Reader(sh.ctx), limit+1))
	if len(src) > limit {
		return nil, fmt.Errorf("longer than %d MiB; run it with bash", limit>>20)
	}
	return src, err
}

// script runs a file that has no #! line in a new shell, under the same hooks.
func (sh *shell) script(t target) int {
	sh.started(0)
	src, err := sh.readSource(t.Path)
	if err != nil {
		return sh.fail(126, "%s: %s", t.Args[0], reason(err))
	}
	if line, _, _ := bytes.Cut(src, []byte("\n")); bytes.IndexByte(line, 0) >= 0 {
		return sh.fail(126, "%s: cannot execute binary file: Exec format error", t.Args[0])
	}
	prog, err := load(string(src), t.Args[0])
	if err != nil {
		return sh.unloadable(err)
	}
	env := slices.DeleteFunc(slices.Clone(t.Env), func(v string) bool { return strings.HasPrefix(v, functionPrefix) })
	sub, err := sh.run.newShell(t.Dir, env, sh.fds.Clone())
	if err != nil {
		sub.fds.Close()
		return sh.fail(126, "%s: %s", t.Args[0], reason(err))
	}
	for name, fn := range sh.funcs {
		if fn.exported {
			sub.funcs[name] = fn
		}
	}
	sub.ctx, sub.depth, sub.umask, sub.steps = sh.ctx, sh.depth, sh.umask, sh.steps
	sub.name, sub.lib.Params = t.Args[0], t.Args[1:]
	return sub.live(func() { sub.program(prog) })
}

// unloadable reports text, met while running, that does not parse.
func (sh *shell) unloadable(err error) int {
	if u, ok := errors.AsType[*Unsupported](err); ok {
		return sh.refuse(u)
	}
	if bad, ok := errors.AsType[syntax.ParseError](err); ok && bad.Pos.Line() > 1 {
		return sh.refuse(&Unsupported{"running the lines above a syntax error (" + err.Error() + ")", "correct the error"})
	}
	return sh.fail(2, "syntax error: %v", err)
}
