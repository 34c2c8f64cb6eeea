//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

var shellCases = []benchCase{
	{"shell/echo", shortCase("echo hi", "hi\n", 0.4)},
	{"shell/ls", shortCase("ls", "pkg9\n", 0.85)},
	{"shell/pipeline", shortCase("cat f | grep x | wc -l", "50\n", 0.95)},
	{"shell/loop", shortCase("for ((i = 0; i < 5000; i++)); do n=$((n + i)); done; echo $n", "12497500\n", 1.1)},
	{"shell/write", shortCase("echo $RANDOM > out; echo done", "done\n", 1.25)},
	{"shell/stream", longCase("head -c 300000000 /dev/zero | cat | wc -c", "300000000\n", 1.1)},
	{"shell/compile", compileCase},
	{"shell/unpack", unpackCase},
	{"shell/download", downloadCase},
}

// shortCase gives two rows: with a pause before each call, as models make them, and without.
func shortCase(script, output string, limit float64) func(*rig) ([]row, error) {
	return func(r *rig) ([]row, error) {
		ours, theirs := r.serve().trial(execute(script), succeeded, escaped(output)), r.bash(script, output)
		rows, err := compare(commandLabel(script), paused(ours), "`bash -c`", paused(theirs), limit)
		if err != nil {
			return nil, err
		}
		more, err := compare("The same, back to back", backToBack(ours), "`bash -c`", backToBack(theirs), noTarget)
		return append(rows, more...), err
	}
}

func longCase(script, output string, limit float64) func(*rig) ([]row, error) {
	return func(r *rig) ([]row, error) {
		ours := r.serve().trial(execute(script), succeeded, escaped(output))
		return compare(commandLabel(script), ours, "`bash -c`", r.bash(script, output), limit)
	}
}

func commandLabel(script string) string { return "`execute_command`: `" + script + "`" }

func paused(t trial) trial {
	return func() (elapsed, error) {
		time.Sleep(10 * time.Millisecond)
		return t()
	}
}

// backToBack returns the mean of ten runs that each follow another at once.
func backToBack(t trial) trial {
	const runs = 10
	return func() (total elapsed, err error) {
		_, err = t()
		for i := 0; i < runs && err == nil; i++ {
			var took elapsed
			took, err = t()
			total += took
		}
		return total / runs, err
	}
}

// compileCase compiles ten small C files, each of which reads the usual headers.
func compileCase(r *rig) ([]row, error) {
	dir := filepath.Join(r.workspace, "c")
	defer func() { _ = os.RemoveAll(dir) }()
	err := os.Mkdir(dir, 0o700)
	for i := range 10 {
		source := fmt.Sprintf("#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"+
			"int f%d(char *s) { return printf(\"%%f\", sqrt(atof(s)) + strlen(s)); }\n", i)
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".c")), []byte(source), 0o600))
	}
	if err != nil {
		return nil, err
	}
	return longCase("(cd c && cc -O2 -c *.c && echo done)", "done\n", 1.1)(r)
}

// unpackCase unpacks into a directory that the journal leaves out, so that no copy is timed.
func unpackCase(r *rig) ([]row, error) {
	var archive bytes.Buffer
	w, content := tar.NewWriter(&archive), []byte(prose(500))
	for i := range 10_000 { // writing to memory cannot fail
		name := fmt.Sprintf("node_modules/p%d/f%d.js", i/50, i)
		_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
		_, _ = w.Write(content)
	}
	path, unpacked := filepath.Join(r.workspace, "10000.tar"), filepath.Join(r.workspace, "node_modules")
	defer func() { _ = os.Remove(path) }()
	if err := errors.Join(w.Close(), os.WriteFile(path, archive.Bytes(), 0o600)); err != nil {
		return nil, err
	}
	cleaned := func(t trial) trial {
		return func() (elapsed, error) {
			took, err := t()
			return took, errors.Join(err, os.RemoveAll(unpacked))
		}
	}
	const script = "tar xf 10000.tar"
	ours := r.serve().trial(execute(script), succeeded)
	return compare(commandLabel(script), cleaned(ours), "`bash -c`", cleaned(r.bash(script, "")), 2.5)
}

// escaped returns ASCII text as it stands inside a JSON string.
func escaped(text string) string { return strings.Trim(strconv.Quote(text), `"`) }

// succeeded is in the reply to a command that ran and exited with 0.
const succeeded = `"exit_code":0`

func (r *rig) serve() *server { return r.connect(r.path("sinkguard"), "serve", "--root", r.workspace) }

func execute(script string) []byte {
	return toolCall("execute_command", fmt.Sprintf(`{"command":%q}`, script))
}

// bash collects both outputs of a new shell, as a tool without a guard would.
func (r *rig) bash(script, output string) trial {
	return func() (elapsed, error) {
		cmd := r.command("bash", "-c", script)
		start := time.Now()
		stdout, err := cmd.Output()
		took := since(start)
		if err != nil {
			return 0, fmt.Errorf("bash: %w", err)
		}
		return took, expect(stdout, output)
	}
}
