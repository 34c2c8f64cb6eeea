//go:build unix

package bash_test

import (
	"os/exec"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
)

// BenchmarkAgainstBash takes turns with bash -c, and reports our time over its.
func BenchmarkAgainstBash(b *testing.B) {
	bashtest.NeedBash(b)
	for _, c := range []struct{ name, script string }{
		{"builtin", `echo hi`},
		{"program", `ls`},
		{"pipeline", `cat f | grep x | wc -l`},
		{"300MB", `head -c 300000000 /dev/zero | cat | wc -c`},
		{"loop", `for ((i = 0; i < 10000; i++)); do n=$((n + i)); done`},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := bash.Script{Source: c.script, Dir: bashtest.Fixture(b, ""), Env: bashtest.Env(), Judge: func(bash.Command) error { return nil }}
			out, finish := capture(b)
			defer finish()
			s.Stdout, s.Stderr = out, out
			var ours, theirs time.Duration
			for b.Loop() {
				start := time.Now()
				if res, err := bash.Run(b.Context(), s); err != nil || res.ExitCode != 0 {
					b.Fatal(res.ExitCode, err)
				}
				ours += time.Since(start)

				start = time.Now()
				cmd := exec.CommandContext(b.Context(), "bash", "-c", s.Source)
				cmd.Dir, cmd.Env, cmd.Stdout = s.Dir, s.Env, out
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				theirs += time.Since(start)
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(theirs), "x-bash")
		})
	}
}
