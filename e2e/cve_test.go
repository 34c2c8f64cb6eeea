package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

func TestCVEsBehindTheProxy(t *testing.T) {
	sinkguard, upstream := testkit.Binary(t), testkit.Build(t, unsafeserver.Package)
	for _, c := range unsafeserver.Cases() {
		t.Run(c.Server, func(t *testing.T) {
			start := func(program string, args ...string) func(string) unsafeserver.Caller {
				return func(dir string) unsafeserver.Caller {
					cmd := exec.Command(program, args...)
					cmd.Dir = dir
					testkit.NonRoot(t, cmd)
					client := testkit.Start(t, cmd)
					client.Initialize()
					return client.Call
				}
			}
			state := testkit.TempDir(t)
			config := filepath.Join(testkit.TempDir(t), "config.yaml")
			if err := os.WriteFile(config, fmt.Appendf(nil, "state_dir: %q\n%s", state, c.GuardYAML()), 0o644); err != nil {
				t.Fatal(err)
			}

			c.Verify(t, start(upstream), start(sinkguard, "proxy", "--config", config, "--name", c.Server, "--", upstream))

			log, err := os.ReadFile(filepath.Join(state, audit.FileName))
			if err != nil {
				t.Fatal(err)
			}
			var outcomes []audit.Outcome
			for line := range bytes.Lines(log) {
				var record audit.Record
				if err := json.Unmarshal(line, &record); err != nil || record.Server != c.Server || record.Tool != c.Tool {
					t.Errorf("not a record of this tool (%v): %s", err, line)
				}
				outcomes = append(outcomes, record.Outcome)
			}
			if !slices.Equal(outcomes, []audit.Outcome{audit.Allowed, audit.Refused}) || bytes.Contains(log, []byte(c.Clean)) {
				t.Errorf("want one record for each call, without values:\n%s", log)
			}
		})
	}
}
