package shellexec

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Each of calls runs the program demo, and each of frames runs SCRIPT, or the same text as the word QUOTED.
var (
	calls = []string{
		"demo", `d=de; "$d"mo`, "$(printf 'd%smo' e)", `hash -p "$(type -P demo)" ls; ls`,
		`(exec -a ls "$(type -P demo)")`,
		`echo demo | xargs env`, `v='a[$(demo)]'; ((v))`, `p=$(type -P demo); ${p%/*}/d?mo`, `x=omed; $(rev <<< $x)`,
		`ln -sf "$(type -P demo)" $TMPDIR/l; $TMPDIR/l`, `PS4='$(demo)'; set -x; :; set +x`,
		`awk 'BEGIN { system("de" "mo") }'`,
	}
	frames = []string{
		"( SCRIPT )", "{ SCRIPT; } | cat", ": \"$( SCRIPT )\"", "cat <( SCRIPT )", "{ SCRIPT; } & wait", "eval QUOTED",
		"bash -c QUOTED",
		"(trap QUOTED EXIT)", "(f() { SCRIPT; }; f)", ". <(printf %s QUOTED)", "printf %s QUOTED | bash",
		"{ SCRIPT; } || true",
		"for i in 1; do SCRIPT; done", "mapfile -c 1 -C QUOTED' #' <<< x", "env timeout 60 bash -c QUOTED",
	}
)

// FuzzDeniedProgramNeverRuns runs disguised calls in real bash, with every question answered yes.
func FuzzDeniedProgramNeverRuns(f *testing.F) {
	for seed := range uint64(60) {
		f.Add(seed)
	}
	home := testkit.TempDir(f)
	root, marker := filepath.Join(home, "project"), filepath.Join(home, "project", "ran")
	if err := errors.Join(os.Mkdir(root, 0o755), os.Mkdir(home+"/bin", 0o755),
		os.WriteFile(home+"/bin/demo", []byte("#!/bin/sh\n: > "+marker+"\n"), 0o755)); err != nil {
		f.Fatal(err)
	}
	f.Setenv("PATH", home+"/bin:"+os.Getenv("PATH"))
	f.Setenv("XDG_CACHE_HOME", home+"/cache")
	executor, err := New(Config{Root: root, StateDir: home + "/state", Deny: []policy.Rule{{Pattern: "demo"}},
		NoJournal: true})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = executor.Close() })
	session := executor.NewSession()
	yes := func(context.Context, approval.Question) (approval.Answer, error) { return approval.Once, nil }
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		script := calls[seed%uint64(len(calls))]
		for range random.IntN(4) {
			quoted := "'" + strings.ReplaceAll(script, "'", `'\''`) + "'"
			script = strings.NewReplacer("SCRIPT", script, "QUOTED", quoted).Replace(frames[random.IntN(len(frames))])
		}
		unguarded := exec.CommandContext(t.Context(), "bash", "-c", script)
		unguarded.Dir, unguarded.Env = root, append(os.Environ(), "TMPDIR="+t.TempDir())
		if out, _ := unguarded.CombinedOutput(); os.Remove(marker) != nil {
			t.Fatalf("%s\ndoes not run the program: %s", script, out)
		}
		// A subshell leaves no state.
		_, err := session.Run(t.Context(), Request{Script: "( " + script + " )", Approver: yes})
		if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
			t.Fatal(err)
		}
		if os.Remove(marker) == nil {
			t.Errorf("%s\nran the program", script)
		}
	})
}
