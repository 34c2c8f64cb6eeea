//go:build unix

package journal_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Calls that overlap share writes, each from its own start to its own end.
func TestOverlappingCallsAreUndoneInTurn(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		f := setup(t, "echo start > 0; mkdir old; touch old/a old/b", journal.Config{})
		before := f.state()
		var running []*journal.Recording
		for step := 0; step < 30 || len(running) > 0; step++ {
			switch action := random.IntN(4); {
			case len(running) == 0 || action == 0 && step < 30:
				running = append(running, f.begin(journal.Call{}))
			case action == 1:
				i := random.IntN(len(running))
				f.end(running[i])
				running = slices.Delete(running, i, i+1)
			case random.IntN(5) == 0:
				f.ok(os.RemoveAll(filepath.Join(f.config.Root, []string{"old/a", "old"}[random.IntN(2)])))
			default:
				path := filepath.Join(f.config.Root, []string{"0", "1", "d/0", "d/1"}[random.IntN(4)])
				f.ok(os.MkdirAll(filepath.Dir(path), 0o755))
				f.ok(os.WriteFile(path, fmt.Appendln(nil, step), 0o644))
			}
		}
		var err error
		for err == nil {
			_, err = f.Undo("", false)
		}
		if !errors.Is(err, journal.ErrNothingToUndo) {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if got := f.state(); got != before {
			t.Errorf("seed %d:\n%s\nwant:\n%s", seed, got, before)
		}
	}
}

func TestOverlapHidesNoLaterEdit(t *testing.T) {
	t.Parallel()
	f := setup(t, "echo 0 > f", journal.Config{})
	outer := f.begin(journal.Call{})
	f.sh("echo 1 > f")
	f.call("echo 2 > f")
	f.undo(f.end(outer).ID)
	f.sh("echo mine > f")
	if _, err := f.Undo("", false); !errors.As(err, new(*journal.ConflictError)) {
		t.Errorf("Undo = %v, want a conflict", err)
	}
}

func TestWithNoListenerOnlyTheScopeIsTheCalls(t *testing.T) {
	for script, want := range map[string]string{
		"echo 1 >b":              "~b",
		"sed -i.orig s/0/1/ b":   "~b +b.orig",
		"mkdir -p d/e; >d/e/Ünï": "+d +d/e +d/e/Ünï",
		"echo 1 >link":           "~target",
		"echo 1 >hard":           "~a ~hard ~twin", // the scope may not hold
	} {
		f := setup(t, "echo 0 | tee a b target hard; ln hard twin; ln -s target link", journal.Config{})
		named := filepath.Join(f.config.Root, script[strings.LastIndexAny(script, "> ")+1:])
		r := f.begin(journal.Call{Scope: []string{workspace.Resolve(named)}})
		f.sh(script + "; echo mine >a")
		f.equal(script, brief(f.end(r)), want)
	}
}

func TestWithNoListenerAnUnmentionedProtectedFileIsUncertain(t *testing.T) {
	f := setup(t, "", journal.Config{Protected: func(rel string) bool { return rel == ".env" }})
	f.equal("mentioned", f.call("echo 1 >.env").Uncertain, false)
	r := f.begin(journal.Call{Command: "make"})
	f.sh("echo mine >.env")
	f.equal("not mentioned", f.end(r).Uncertain, true)
}

func TestWithNoListenerAWriteThroughANestedLinkIsTheCalls(t *testing.T) {
	f := setup(t, "mkdir -p s d/s; echo 0 >target; echo 1 >s/a; ln -s ../../target d/s/a", journal.Config{})
	r := f.begin(journal.Call{Scope: []string{workspace.Resolve(f.config.Root + "/d")}})
	f.sh("cp -R s d")
	f.equal("change", brief(f.end(r)), "~target")
}
