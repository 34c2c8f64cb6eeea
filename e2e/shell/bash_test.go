//go:build unix

package shell

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
)

// Package shellexec compares many more scripts. These go through the default
// policy, the journal and MCP as well.
func TestAgreesWithBash(t *testing.T) {
	t.Parallel()
	bashtest.NeedBash(t)
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	cache := strings.TrimSpace(string(goCache)) // warm, to save a build for each script
	for _, c := range bashtest.Cases(t, "ordinary", "edges") {
		t.Run(c.Name, func(t *testing.T) {
			want := bashtest.Bash(t, bashtest.Fixture(t, c.Script), c.Script) // first, since a cold build can outlast a client's patience
			w := newWorld(t, "namespaces")
			w.privileged, w.root = true, bashtest.Fixture(t, c.Script)
			config := w.home + "/config.yaml"
			w.must(os.WriteFile(config, []byte("shell: {max_output: 1MiB, env: ['*'], write: ['"+cache+"']}"), 0o600))
			w.env = append(bashtest.Env(), "GOCACHE="+cache, "XDG_STATE_HOME="+w.home, "XDG_CACHE_HOME="+testkit.TempDir(t))
			r := w.start(w.command(testkit.Binary(t), "serve", "--config", config)).run(c.Script)
			if diff := bashtest.Observe(t, w.root, r.Stdout, r.ExitCode).Diff(want); diff != "" || r.isError {
				t.Errorf("%s\n%s\n%s", c.Script, diff, r.text)
			}
		})
	}
}
