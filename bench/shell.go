//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

var shellCases = []benchCase{
	{"shell/echo", func() { compareShort("echo hi", "hi\n", 0.4) }},
	{"shell/ls", func() { compareShort("ls", "pkg9\n", 0.85) }},
	{"shell/pipeline", func() { compareShort("cat f | grep x | wc -l", "50\n", 0.95) }},
	{"shell/loop", func() {
		compareShort("for ((i = 0; i < 5000; i++)); do n=$((n + i)); done; echo $n", "12497500\n", 1.1)
	}},
	{"shell/write", func() { compareShort("echo $RANDOM > out; echo done", "done\n", 1.25) }},
	{"shell/stream", func() { compareLong("head -c 300000000 /dev/zero | cat | wc -c", "300000000\n", "", 1.1) }},
	{"shell/compile", compareCompile},
	{"shell/unpack", compareUnpack},
	{"shell/download", compareDownload},
}

// compareShort prints two rows: with a pause before each call, as models make them, and without.
func compareShort(script, output string, limit float64) {
	ours, theirs := serve().command(script, output), bash(script, output)
	compare(label(script), paused(ours), "`bash -c`", paused(theirs), limit)
	compare("The same, back to back", backToBack(ours), "`bash -c`", backToBack(theirs), noTarget)
}

// compareLong removes the directory made, if one is named, after each run.
func compareLong(script, output, made string, limit float64) {
	cleaned := func(t trial) trial {
		return func() elapsed {
			defer func() { check(os.RemoveAll(made)) }()
			return t()
		}
	}
	compare(label(script), cleaned(serve().command(script, output)), "`bash -c`", cleaned(bash(script, output)), limit)
}

func label(script string) string { return "`execute_command`: `" + script + "`" }

func paused(t trial) trial {
	return func() elapsed {
		time.Sleep(10 * time.Millisecond)
		return t()
	}
}

// backToBack returns the mean of ten runs that each follow another at once.
func backToBack(t trial) trial {
	const runs = 10
	return func() (total elapsed) {
		t()
		for range runs {
			total += t()
		}
		return total / runs
	}
}

// compareCompile compiles ten small C files, each of which reads the usual headers.
func compareCompile() {
	for i := range 10 {
		write(fmt.Sprint("c/", i, ".c"), "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n"+
			fmt.Sprint("#include <string.h>\nint f", i,
				`(char *s) { return printf("%f", sqrt(atof(s)) + strlen(s)); }`))
	}
	compareLong("(cd c && cc -O2 -c *.c && echo done)", "done\n", "", 1.1)
	check(os.RemoveAll("c"))
}

// compareUnpack unpacks into a directory that the journal leaves out, so that no copy is timed.
func compareUnpack() {
	var archive bytes.Buffer
	w, content := tar.NewWriter(&archive), []byte(prose(500))
	for i := range 10_000 {
		name := fmt.Sprintf("node_modules/p%d/f%d.js", i/50, i)
		check(w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		must(w.Write(content))
	}
	check(w.Close())
	compareLong("tar xf "+write("10000.tar", archive.String())+" && echo done", "done\n", "node_modules", 2.5)
	check(os.Remove("10000.tar"))
}

// compareDownload fetches from a server on loopback, where the network hides none of the filter's cost.
func compareDownload() {
	size, chunk := strconv.Itoa(200<<20), make([]byte, 1<<20)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", size)
		for range 200 {
			_, _ = w.Write(chunk) // curl reports a short download
		}
	}))
	defer origin.Close()
	config := fmt.Sprintf("shell: {hosts: [%q]}", origin.Listener.Addr())
	s := serve("--config", write(programs+"home/hosts.yaml", config))
	script := "curl -fsS -o /dev/null -w %{size_download} " + origin.URL
	compare("Download of 200 MiB through the host filter, as a proxy", s.command(script+" --noproxy '' -p", size),
		"direct", bash(script, size), 1.5)
	compare("The same, with no proxy", s.command(script, size), "direct", bash(script, size), 1.5)
}

func serve(flags ...string) *server {
	return connect(append([]string{programs + "sinkguard", "serve"}, flags...)...)
}

// succeeded is in the reply to a command that ran and exited with 0.
const succeeded = `"exit_code":0`

func (s *server) command(script, output string) trial {
	return s.trial(execute(script), succeeded, escaped(output))
}

func execute(script string) []byte {
	return toolCall("execute_command", fmt.Sprintf(`{"command":%q}`, script))
}

// escaped returns ASCII text as it stands inside a JSON string.
func escaped(text string) string { return strings.Trim(strconv.Quote(text), `"`) }

// bash collects both outputs of a new shell, as a tool without a guard would.
func bash(script, output string) trial {
	return func() elapsed {
		cmd := exec.Command("bash", "-c", script)
		start := time.Now()
		stdout := must(cmd.Output())
		took := since(start)
		expect(stdout, output)
		return took
	}
}
