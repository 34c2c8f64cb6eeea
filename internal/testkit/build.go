// Package testkit holds what tests of the real binary share: building
// programs, running them as an ordinary user, and speaking MCP to them line by
// line. Only tests import it.
package testkit

import (
	"crypto/sha256"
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

const (
	module = "github.com/sinkguard/sinkguard"

	// staleAfter is how long the programs of an unused checkout are kept.
	staleAfter = 24 * time.Hour
)

// Both are read before any test can change them: tests point HOME and TMPDIR
// at folders of their own, and the compiler would lose its caches.
var (
	startEnv    = os.Environ()
	startDir, _ = os.Getwd()
)

var builds sync.Map // package path -> func() (string, error)

// Binary returns the path of the sinkguard command, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	return Build(t, "./cmd/sinkguard")
}

// Build compiles a main package once for each test process and returns the
// program, which any user may run. A pkg that starts with "./" is relative to
// the module's root.
//
// Programs stay in one temporary folder for each checkout, so that test
// processes share them and an unchanged one is not linked again.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	if rest, ok := strings.CutPrefix(pkg, "./"); ok {
		pkg = path.Join(module, rest)
	}
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("build %s: %v", pkg, err)
	}
	return program
}

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// Require returns the path of a program that the test needs. Where it is
// missing the test is skipped, or fails if CI is set, so CI never skips unseen.
func Require(t testing.TB, program string) string {
	t.Helper()
	found, err := exec.LookPath(program)
	if err == nil {
		return found
	}
	if ci := os.Getenv("CI"); ci != "" && ci != "false" {
		t.Fatalf("CI must provide %s: %v", program, err)
	}
	t.Skipf("%s is not installed", program)
	return ""
}

func moduleRoot() (string, error) {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no go.mod at or above %q", startDir)
}

func build(pkg string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	dir, err := buildDir(root)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, path.Base(pkg))
	lock := flock.New(program + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()

	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg)
	cmd.Dir, cmd.Env = root, startEnv
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	if err := noteSources(root, pkg); err != nil {
		return "", err
	}
	return program, os.Chmod(program, 0o755)
}

// noteSources lists the folders that pkg is built from. The go command keys a
// cached test result on what the test opened, and cannot see a child compiler
// read files; without this, a stale pass would outlive a change to the program.
func noteSources(root, pkg string) error {
	cmd := exec.Command("go", "list", "-buildvcs=false", "-deps", "-f", "{{with .Module}}{{if .Main}}{{$.Dir}}{{end}}{{end}}", pkg)
	cmd.Dir, cmd.Env = root, startEnv
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("list sources: %w", err)
	}
	for dir := range strings.Lines(string(out)) {
		if _, err := os.ReadDir(strings.TrimSpace(dir)); err != nil {
			return err
		}
	}
	return nil
}

// buildDir returns this checkout's folder of programs, and removes those of
// checkouts that are no longer tested.
func buildDir(root string) (string, error) {
	cache := filepath.Join(sharedTemp, fmt.Sprintf("sinkguard-test-bin-%d", os.Getuid()))
	dir := filepath.Join(cache, fmt.Sprintf("%.6x", sha256.Sum256([]byte(root))))
	for _, d := range []string{cache, dir} {
		if err := os.MkdirAll(d, 0o755); err != nil {
			return "", err
		}
		if err := checkOwner(d); err != nil {
			return "", err
		}
		if err := os.Chmod(d, 0o755); err != nil {
			return "", err
		}
	}
	now := time.Now()
	if err := os.Chtimes(dir, now, now); err != nil {
		return "", err
	}
	others, err := os.ReadDir(cache)
	for _, other := range others {
		if info, err := other.Info(); err == nil && now.Sub(info.ModTime()) > staleAfter {
			_ = os.RemoveAll(filepath.Join(cache, other.Name())) // the next build tries again
		}
	}
	return dir, err
}
