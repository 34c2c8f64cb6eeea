//go:build unix

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// The demo uses the guard, the proxy and the shell. As another module's main, it
// can reach only what is public.
func TestAnotherModuleImportsTheLibrary(t *testing.T) {
	t.Parallel()
	root, dir := testkit.Root(t), testkit.TempDir(t)
	for _, name := range []string{"go.mod", "go.sum", "examples/demo/main.go"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, filepath.Base(name)), data, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	const module = "github.com/sinkguard/sinkguard"
	for _, args := range [][]string{
		{"mod", "edit", "-module", "example.test/host", "-require", module + "@v0.0.0", "-replace", module + "=" + root},
		{"build", "-buildvcs=false", "-o", "host"},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}
	host := exec.Command(filepath.Join(dir, "host"))
	testkit.NonRoot(t, host)
	out, err := host.CombinedOutput()
	for _, want := range []string{"no open issues in octo/hello\n", `contains shell syntax (";")`, "create fruit.txt", "DISALLOWED_CMD"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("want %q; got %v:\n%s", want, err, out)
		}
	}
}
