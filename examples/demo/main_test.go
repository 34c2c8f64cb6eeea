//go:build unix

package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func TestDemoShowsBothOutcomes(t *testing.T) {
	cmd := exec.Command(testkit.Build(t, "./examples/demo"))
	testkit.NonRoot(t, cmd)
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"no open issues in octo/hello\n", `contains shell syntax (";")`, "2\n  [exit 0", "DISALLOWED_CMD"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("want %q; got %v:\n%s", want, err, out)
		}
	}
}
