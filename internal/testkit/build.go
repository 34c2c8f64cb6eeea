// Package testkit holds what tests of the real binary share: building
// programs, running them as an ordinary user, and speaking MCP to them line by
// line. Only tests import it.
package testkit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// Both are read before any test can change them: tests point HOME and TMPDIR
// at directories of their own, and the compiler would lose its caches.
var (
	startEnv    = os.Environ()
	startDir, _ = os.Getwd()
)

var built sync.Map // the programs that this process has brought up to date

// Binary returns the path of the sinkguard command, built from this checkout.
func Binary(t testing.TB) string { return Build(t, "./cmd/sinkguard") }

// Build compiles a main package once for each test process and returns the program, which any user
// may run. A pkg that starts with "./" is relative to the module's root.
func Build(t testing.TB, pkg string) string {
	program := filepath.Join(buildDir(t), path.Base(pkg))
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	if _, ok := built.Load(program); !ok { // otherwise, wait for no other process
		defer lock(t, program)()
	}
	if _, ok := built.Load(program); ok {
		return program
	}
	run(t, Root(t), "go", "build", "-buildvcs=false", "-o", program, pkg)
	// The go command keys a cached result on what the test opened, and cannot see a child compiler
	// read files. Without this, a stale pass would outlive a change to the program.
	const ownDirs = "{{with .Module}}{{if .Main}}{{$.Dir}}{{end}}{{end}}"
	for dir := range strings.Lines(run(t, Root(t), "go", "list", "-buildvcs=false", "-deps", "-f", ownDirs, pkg)) {
		_, err := os.ReadDir(strings.TrimSpace(dir))
		check(t, err)
	}
	check(t, os.Chmod(program, 0o755))
	built.Store(program, true)
	return program
}

// SeatbeltStandIn returns the variables under which sinkguard takes the seatbelt tier. On Linux
// they name a model of sandbox-exec, which shows what a profile says but not what macOS makes of it.
func SeatbeltStandIn(t testing.TB) []string {
	if runtime.GOOS != "linux" {
		return nil
	}
	return []string{"SINKGUARD_SANDBOX_EXEC=" + Build(t, "./internal/sandbox/testdata/sandbox-exec")}
}

// NodeProject returns a copy of the files in dir, relative to the module's root, with the
// packages of its package-lock.json installed. Any user may read it, and tests share it.
func NodeProject(t testing.TB, dir string) string {
	Require(t, "node")
	Require(t, "npm")
	source, project := filepath.Join(Root(t), dir), filepath.Join(buildDir(t), "npm-"+filepath.Base(dir))
	defer lock(t, project)()
	check(t, os.MkdirAll(project, 0o755))
	files, err := os.ReadDir(source)
	check(t, err)
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(source, file.Name()))
		if copied := filepath.Join(project, file.Name()); err == nil && !holds(copied, data) {
			check(t, os.WriteFile(copied, data, 0o644))
		}
	}
	locked, err := os.ReadFile(filepath.Join(project, "package-lock.json"))
	check(t, err)
	if stamp := filepath.Join(project, "node_modules", ".installed-from"); !holds(stamp, locked) {
		run(t, project, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
		check(t, os.WriteFile(stamp, locked, 0o644))
	}
	return project
}

func holds(file string, data []byte) bool {
	old, err := os.ReadFile(file)
	return err == nil && bytes.Equal(old, data)
}

// Root returns the directory that holds go.mod.
func Root(t testing.TB) string {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod at or above %q", startDir)
	return ""
}

// Require returns the path of a program that the test needs. Where it is
// missing the test is skipped, or fails if CI is set, so CI never skips unseen.
func Require(t testing.TB, program string) string {
	t.Helper()
	found, err := exec.LookPath(program)
	if ci := os.Getenv("CI"); err != nil && ci != "" && ci != "false" {
		t.Fatalf("CI must provide %s: %v", program, err)
	} else if err != nil {
		t.Skipf("%s is not installed", program)
	}
	return found
}

// buildDir returns the directory in which this checkout's test processes share programs, so that an
// unchanged one is not linked again. It removes those of checkouts that were not tested for a day.
func buildDir(t testing.TB) string {
	all := filepath.Join(sharedTemp, fmt.Sprintf("sinkguard-test-bin-%d", os.Getuid()))
	dir := filepath.Join(all, fmt.Sprintf("%.6x", sha256.Sum256([]byte(Root(t)))))
	check(t, os.MkdirAll(dir, 0o755), checkOwner(all), checkOwner(dir), os.Chtimes(dir, time.Now(), time.Now()))
	others, _ := os.ReadDir(all)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(all, other.Name())) // the next build tries again
		}
	}
	return dir
}

func lock(t testing.TB, path string) (unlock func()) {
	l := flock.New(path + ".lock")
	check(t, l.Lock())
	return func() { _ = l.Unlock() }
}

func run(t testing.TB, dir, program string, args ...string) string {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, startEnv, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
