//go:build unix

// Package bashtest holds the scripts on which an executor must agree with real
// bash, and the small project that they run in.
//
// In a file of cases each line is a script. A line that starts with "> "
// continues the script above, and one that starts with "#" is a comment.
package bashtest

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

//go:embed testdata/*.txt
var tables embed.FS

// A Case is one harmless script.
type Case struct {
	Name   string // its table and line, as in ordinary:12
	Script string
}

// Cases returns the scripts of the named tables.
func Cases(t testing.TB, names ...string) (cases []Case) {
	for _, table := range names {
		data, err := tables.ReadFile("testdata/" + table + ".txt")
		check(t, err)
		for i, line := range strings.Split(string(data), "\n") {
			if more, ok := strings.CutPrefix(line, ">"); ok && (more == "" || more[0] == ' ') {
				cases[len(cases)-1].Script += "\n" + strings.TrimPrefix(more, " ")
			} else if line != "" && line[0] != '#' {
				cases = append(cases, Case{fmt.Sprintf("%s:%d", table, i+1), line})
			}
		}
	}
	return cases
}

var project = map[string]string{
	"README.md":        "# demo\n\nThe old name of this service. It serves /api/users.\n",
	"go.mod":           "module demo\n\ngo 1.21\n",
	"main.go":          "package main\n\n// TODO: serve something.\nfunc main() {}\n",
	"pkg/util/util.go": "package util\n\n// TODO: handle overflow.\nfunc Add(a, b int) int { return a + b }\n",
	"pkg/util/doc.go":  "// Package util adds.\npackage util\n",
	"docs/a.md":        "notes\n",
	"data.json":        `{"name": "demo"}` + "\n",
	"f":                "x one\ny two\nx three\nz four\nxx five\n",
	"d/a":              "a\n",
	"d/b":              "b\n",
	"s.sh":             "echo \"script $# $1\"\nshared=yes\n",
}

// Fixture writes the project to a new directory. If script mentions git, the
// directory is a repository with one commit, always the same, and one edit.
func Fixture(t testing.TB, script string) string {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	dir := filepath.Join(base, "project")
	for name, content := range project {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	check(t, os.Chmod(filepath.Join(dir, "s.sh"), 0o755))
	if strings.Contains(script, "git ") {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `git init -qb main && git config user.name test &&
			git config user.email test@example.com && git add -A && git commit -qm 'Start the project' &&
			echo 'more notes' >> docs/a.md`)
		cmd.Dir = dir
		cmd.Env = append(Env(), "GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("making the repository: %v\n%s", err, out)
		}
	}
	return dir
}

// Env is the environment that the scripts expect.
func Env() []string {
	env := []string{"LANG=C.UTF-8", "TZ=UTC", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "GOCACHE", "GOROOT"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// An Outcome is what a script printed, how it ended and the files it left.
type Outcome struct {
	Stdout   string
	ExitCode int
	Files    map[string]string // mode and content by path, without .git
}

// Observe records the outcome of a script that ran in dir, which is left out of
// the text so that outcomes from different directories can be compared.
func Observe(t testing.TB, dir, stdout string, exitCode int) Outcome {
	t.Helper()
	portable := strings.NewReplacer(dir, "<project>", filepath.Dir(dir), "<parent>").Replace
	o := Outcome{portable(stdout), exitCode, map[string]string{}}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if path == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		var content []byte
		if err == nil && info.Mode().IsRegular() {
			content, err = os.ReadFile(filepath.Join(dir, path))
		}
		if err == nil {
			o.Files[path] = info.Mode().String() + " " + portable(string(content))
		}
		return err
	}))
	return o
}

// Diff describes how o differs from bash's outcome, or returns "".
func (o Outcome) Diff(bash Outcome) string {
	return udiff.Unified("bash", "ours", bash.text(), o.text())
}

func (o Outcome) text() string {
	text := fmt.Sprintf("stdout %q\nexit status %d\n", o.Stdout, o.ExitCode)
	for _, path := range slices.Sorted(maps.Keys(o.Files)) {
		text += fmt.Sprintf("file %s: %q\n", path, o.Files[path])
	}
	return text
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// forgetLauncher keeps from shells what the test's own launcher handed down. An
// open descriptor changes the number that bash picks for {name}>, and a signal
// that is ignored, as under nohup or &, can be neither trapped nor fatal. Core
// dumps go off, as they are for commands.
var forgetLauncher = sync.OnceValue(func() error {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} { // Go resets the others itself
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig) // a child gets the default for a caught signal
		}
	}
	return errors.Join(ipc.WithholdInherited(), syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}))
})

// NeedBash skips a test on a machine without bash 5.2 or later. In CI on Linux it fails instead.
func NeedBash(t testing.TB) {
	t.Helper()
	check(t, forgetLauncher())
	err := exec.CommandContext(t.Context(), "bash", "-c", "((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 502))").Run()
	if err != nil && os.Getenv("CI") == "true" && runtime.GOOS == "linux" {
		t.Fatalf("CI needs bash 5.2 or later: %v", err)
	} else if err != nil {
		t.Skip("needs bash 5.2 or later")
	}
}

// Bash runs script with real bash in dir.
func Bash(t testing.TB, dir, script string) Outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stdout strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.WaitDelay = dir, Env(), &stdout, time.Minute
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited && !errors.Is(err, exec.ErrWaitDelay) {
		check(t, err)
	}
	return Observe(t, cmd.Dir, stdout.String(), cmd.ProcessState.ExitCode())
}
