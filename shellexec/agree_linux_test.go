package shellexec

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// A bash that is started ahead, with its hooks, and a pipeline with no bash at all
// must give what bash -c gives.
func TestAgreesWithBash(t *testing.T) {
	bashtest.NeedBash(t)
	root := testkit.TempDir(t)
	t.Setenv("TMPDIR", root) // for the fixtures
	t.Setenv("GOTMPDIR", root)
	for _, entry := range bashtest.Env() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	t.Setenv("XDG_CACHE_HOME", testkit.TempDir(t))
	executor, err := New(Config{
		Root: root, StateDir: "/nonexistent/state", MirrorDir: filepath.Join(os.Getenv("XDG_CACHE_HOME"), "mirror"),
		Profile: "none", Default: policy.Allow, NoJournal: true, MaxOutput: 1 << 20,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = executor.Close() })
	session := executor.NewSession()
	yes := func(context.Context, approval.Question) (approval.Answer, error) { return approval.Once, nil }
	leaves := regexp.MustCompile(`^(cd //;|echo > /dev/tcp/$|HOME=)`) // as far as the policy can tell
	pristine := bashtest.Observe(t, bashtest.Fixture(t, ""), "", 0).Files
	for _, c := range bashtest.Cases(t, "control", "corners", "habits", "io", "state", "words") {
		t.Run(c.Name, func(t *testing.T) {
			dir := bashtest.Fixture(t, c.Script)
			session.state = worker.State{}
			result, err := session.Run(t.Context(), Request{Script: c.Script, Dir: dir, Approver: yes})
			if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Reason == policy.OutsideWorkspace &&
				leaves.MatchString(c.Script) {
				return
			} else if err != nil {
				t.Fatalf("%s\n%v", c.Script, err)
			}
			ours := bashtest.Observe(t, dir, result.Stdout, result.ExitCode)
			// Making fixtures is most of this test's work, so bash gets ours if it is as new.
			if !maps.Equal(ours.Files, pristine) || strings.Contains(c.Script, "../") {
				dir = bashtest.Fixture(t, c.Script)
			}
			want := bashtest.Bash(t, dir, c.Script)
			want.Stdout = strings.ToValidUTF8(want.Stdout, "\uFFFD") // as a result is
			if diff := ours.Diff(want); diff != "" {
				t.Errorf("%s\n%sstderr %q", c.Script, diff, result.Stderr)
			}
		})
	}
}
