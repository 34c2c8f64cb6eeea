//go:build unix

package bash_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
)

type ran struct {
	bash.Result
	stdout, stderr string
	err            error
}

// capture returns the write end of a pipe, and a function that closes it and
// returns what was written.
func capture(t testing.TB) (*os.File, func() string) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	text := make(chan string)
	go func() {
		data, _ := io.ReadAll(r)
		_ = r.Close()
		text <- string(data)
	}()
	return w, func() string {
		_ = w.Close()
		_ = r.SetReadDeadline(time.Now().Add(time.Minute)) // a stray child may hold the pipe
		return <-text
	}
}

func runIn(ctx context.Context, t testing.TB, s bash.Script) (r ran) {
	t.Helper()
	if s.Dir == "" {
		s.Dir = bashtest.Fixture(t, s.Source)
	}
	if s.Env == nil {
		s.Env = bashtest.Env()
	}
	var stdout, stderr func() string
	s.Stdout, stdout = capture(t)
	s.Stderr, stderr = capture(t)
	r.Result, r.err = bash.Run(ctx, s)
	r.stdout, r.stderr = stdout(), stderr()
	return r
}

func run(t testing.TB, s bash.Script) ran {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	return runIn(ctx, t, s)
}

func TestAgreesWithBash(t *testing.T) {
	bashtest.NeedBash(t)
	pristine := bashtest.Observe(t, bashtest.Fixture(t, ""), "", 0).Files
	for _, c := range bashtest.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			if !strings.Contains(c.Script, "umask") { // which changes the process's for a moment
				t.Parallel()
			}
			dir := bashtest.Fixture(t, c.Script)
			got := run(t, bash.Script{Source: c.Script, Dir: dir})
			if c.Refused != "" {
				u, ok := errors.AsType[*bash.Unsupported](got.err)
				if !ok || !strings.Contains(u.Construct, c.Refused) || u.Workaround == "" {
					t.Errorf("%s\ngot error %v, want a refusal of %q", c.Script, got.err, c.Refused)
				}
				return
			}
			if u := bash.Check(bash.Respell(c.Script)); u != nil || got.err != nil && c.Differs == "" {
				t.Fatalf("%s\nCheck: %v, Run: %v", c.Script, u, got.err)
			}
			ours := bashtest.Observe(t, dir, got.stdout, got.ExitCode)
			// Making fixtures is most of this test's work, so bash gets ours if it is as new.
			if !maps.Equal(ours.Files, pristine) || strings.Contains(c.Script, "../") || strings.Contains(c.Script, "git ") {
				dir = bashtest.Fixture(t, c.Script)
			}
			diff := ours.Diff(bashtest.BashIn(t, dir, c.Script))
			if c.Differs != "" && diff == "" && runtime.GOOS == "linux" {
				t.Errorf("%s\nagrees with bash, but is marked as differing: %s", c.Script, c.Differs)
			} else if c.Differs == "" && diff != "" {
				t.Errorf("%s\n%sstderr %q", c.Script, diff, got.stderr)
			}
		})
	}
}
