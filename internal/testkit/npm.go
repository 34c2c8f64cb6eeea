package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// NodeProject returns a copy of the files in dir, relative to the module's root, with the
// packages of its package-lock.json installed. Any user may read it, and tests share it.
func NodeProject(t testing.TB, dir string) string {
	t.Helper()
	Require(t, "node")
	Require(t, "npm")
	programs, err := buildDir(Root(t))
	if err != nil {
		t.Fatal(err)
	}
	project := filepath.Join(programs, "npm-"+filepath.Base(dir))
	if err := installProject(filepath.Join(Root(t), dir), project); err != nil {
		t.Fatalf("install %s: %v", dir, err)
	}
	return project
}

func installProject(source, project string) error {
	lock := flock.New(project + ".lock")
	if err := errors.Join(os.MkdirAll(project, 0o755), lock.Lock()); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	files, err := os.ReadDir(source)
	for _, file := range files {
		data, readErr := os.ReadFile(filepath.Join(source, file.Name()))
		if old, _ := os.ReadFile(filepath.Join(project, file.Name())); readErr == nil && !bytes.Equal(old, data) {
			err = errors.Join(err, os.WriteFile(filepath.Join(project, file.Name()), data, 0o644))
		}
	}
	locked, readErr := os.ReadFile(filepath.Join(project, "package-lock.json"))
	stamp := filepath.Join(project, "node_modules", ".installed-from")
	if installed, _ := os.ReadFile(stamp); err != nil || readErr != nil || bytes.Equal(installed, locked) {
		return errors.Join(err, readErr)
	}
	cmd := exec.Command("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	cmd.Dir, cmd.Env = project, startEnv
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("npm ci: %w\n%s", err, output)
	}
	return os.WriteFile(stamp, locked, 0o644)
}
