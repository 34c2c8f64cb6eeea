package shellexec_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/shellexec"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// timer returns a function that runs a script in a new executor, and times it.
func timer(tb testing.TB, c shellexec.Config) func(script string) time.Duration {
	tb.Setenv("XDG_CACHE_HOME", tb.TempDir())
	executor, err := shellexec.New(c)
	must(tb, err)
	tb.Cleanup(func() { _ = executor.Close() })
	session := executor.NewSession()
	return func(script string) time.Duration {
		start := time.Now()
		result, err := session.Run(tb.Context(), shellexec.Request{Script: script})
		if must(tb, err); result.ExitCode != 0 {
			tb.Fatalf("%s: %s", script, result.Stderr)
		}
		return time.Since(start)
	}
}

func TestReadingLeavesTheJournalAlone(t *testing.T) {
	c := shellexec.Config{Root: t.TempDir(), StateDir: t.TempDir()}
	run := timer(t, c)
	for stores, script := range []string{"ls | wc -l", "touch f"} {
		run(script)
		if found, _ := filepath.Glob(c.StateDir + "/workspaces/*/journal"); len(found) != stores {
			t.Errorf("after %s: %v", script, found)
		}
	}
}

// BenchmarkJournal compares a reading call with the same call without a journal,
// and a call that writes one file with one find of the tree. They take turns.
func BenchmarkJournal(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			c := shellexec.Config{Root: b.TempDir(), StateDir: b.TempDir()}
			for n := range files {
				path := fmt.Sprintf("%s/pkg%d/dir%d/file%d.go", c.Root, n/500, n/20, n)
				must(b, os.MkdirAll(filepath.Dir(path), 0o755))
				must(b, os.WriteFile(path, fmt.Appendln(nil, n), 0o644))
			}
			with := timer(b, c)
			c.NoJournal = true
			without := timer(b, c)
			const reading, writing, reads = "cat pkg0/dir0/file0.go", "echo more >> pkg0/dir0/file0.go", 20
			with(reading)
			without(reading)
			first := with(writing)

			var read, plain, write, find time.Duration
			for b.Loop() {
				for range reads {
					read += with(reading)
					plain += without(reading)
				}
				start := time.Now()
				must(b, exec.Command("find", c.Root, "-printf", `%s %C@\n`).Run())
				find += time.Since(start)
				write += with(writing)
			}
			b.ReportMetric(float64(read)/float64(plain), "read/no-journal")
			b.ReportMetric(float64(write)/float64(find), "write/find")
			b.ReportMetric(read.Seconds()*1000/float64(reads*b.N), "ms/read")
			b.ReportMetric(write.Seconds()*1000/float64(b.N), "ms/write")
			b.ReportMetric(first.Seconds(), "s/first-write")
		})
	}
}
