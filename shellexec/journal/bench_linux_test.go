package journal_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/shellexec/journal"
)

// BenchmarkCall reports Begin and End of a call that changes one file, as a
// multiple of one find of the same tree. The two take turns.
func BenchmarkCall(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			f := setup(b, "", journal.Config{})
			write := func(n, version int) {
				path := fmt.Sprintf("%s/pkg%d/dir%d/file%d.go", f.config.Root, n/500, n/20, n)
				f.ok(os.MkdirAll(filepath.Dir(path), 0o755))
				f.ok(os.WriteFile(path, fmt.Appendln(nil, n, version), 0o644))
			}
			for n := range files {
				write(n, 0)
			}
			start := time.Now()
			f.end(f.begin(journal.Call{}))
			first := time.Since(start)

			var call, find time.Duration
			for version := 1; b.Loop(); version++ {
				start := time.Now()
				f.ok(exec.Command("find", f.config.Root, "-printf", `%s %C@\n`).Run())
				find += time.Since(start)
				start = time.Now()
				r := f.begin(journal.Call{})
				write(0, version)
				f.equal("writes", len(f.end(r).Writes), 1)
				call += time.Since(start)
			}
			b.ReportMetric(float64(call)/float64(find), "x-find")
			b.ReportMetric(call.Seconds()*1000/float64(b.N), "ms/call")
			b.ReportMetric(first.Seconds(), "s/first-call")
		})
	}
}
