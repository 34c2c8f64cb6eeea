package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

// starter returns a function that starts argv as a server in a given folder.
func starter(t *testing.T, argv ...string) func(dir string) unsafeserver.Caller {
	return func(dir string) unsafeserver.Caller {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = dir
		testkit.NonRoot(t, cmd)
		client := testkit.Start(t, cmd)
		client.Initialize()
		return client.Call
	}
}

func TestEachPresetStopsItsCVE(t *testing.T) {
	sinkguard, upstream := testkit.Binary(t), testkit.Build(t, unsafeserver.Package)
	for _, c := range unsafeserver.Cases() {
		t.Run(c.Server, func(t *testing.T) {
			if p, err := preset.Lookup(c.Server); err != nil || p.CVE != c.CVE {
				t.Errorf("the preset names %q (%v), want %s", p.CVE, err, c.CVE)
			}
			if c.Argument == "command" {
				c.Verdict = "deny_command"
			}
			c.Verify(t, starter(t, upstream), starter(t, sinkguard, "proxy", "--preset", c.Server, "--", upstream))
		})
	}
}

func TestPresetsCoverEachSplice(t *testing.T) {
	testkit.Require(t, "bash")
	sinkguard, upstream := testkit.Binary(t), splicingInGo(t)
	for _, name := range preset.Names() {
		splices := slices.DeleteFunc(presetSplices(), func(s splice) bool { return s.Server != name })
		if len(splices) == 0 {
			continue // it guards an installer
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			openDir, guardedDir := testkit.TempDir(t), testkit.TempDir(t)
			direct := starter(t, upstream...)(openDir)
			guarded := starter(t, sinkguard, "proxy", "--preset", name, "--", upstream[0], upstream[1])(guardedDir)

			for _, s := range splices {
				for _, value := range s.Everyday {
					result := guarded(s.Tool, s.Arguments(value))
					if got := testkit.Text(result); result.IsError || !strings.Contains(squeeze(got), squeeze(value)) {
						t.Errorf("%s %s: %q arrived as %q", s.Tool, s.Argument, value, got)
					}
				}
				harmful := 0
				for _, value := range injections() {
					if direct(s.Tool, s.Arguments(value)); !unsafeserver.Marked(t, openDir) {
						continue
					}
					harmful++
					if err := os.Remove(filepath.Join(openDir, "marker")); err != nil {
						t.Fatal(err)
					}
					result := guarded(s.Tool, s.Arguments(value))
					if unsafeserver.Marked(t, guardedDir) {
						t.Fatalf("%s %s: %q ran behind the guard", s.Tool, s.Argument, value)
					}
					if found := testkit.Refused(t, result); found.Argument != s.Argument || found.Verdict != "deny_shell_metachar" {
						t.Errorf("%s %s: %q is refused as %+v", s.Tool, s.Argument, value, found)
					}
				}
				if harmful == 0 {
					t.Errorf("%s %s: no injection did harm without a guard", s.Tool, s.Argument)
				}
			}
		})
	}
}

// squeeze makes words that were printed a line each compare equal to their source.
func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }
