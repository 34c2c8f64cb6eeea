package sink_test

import (
	"encoding/json"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/sink"
)

var benchConfig = sink.Config{
	ScreenAllStrArgs: true,
	FreeTextArgs:     []string{"body"},
	InstallerArgs:    []string{"version"},
	DispatchArgs:     map[string][]string{"op": nil},
	Tools:            map[string]sink.Rules{"send_*": {ShellArgs: []string{"to"}}},
}

func large(name, sentence string) string {
	return `{"repo":"owner/name","number":7,"` + name + `":"` + strings.Repeat(sentence, 64<<10/len(sentence)) + `"}`
}

var allowedCalls = []struct{ name, arguments string }{
	{"small", `{"repo":"owner/name","number":7,"title":"Fix the flaky upload test"}`},
	{"64KiB", large("text", "the quick brown fox jumps over the lazy dog, ")},
	{"64KiB_escapes", large("text", `the \"quick\" brown fox\tjumps over the lazy dog, `)},
	{"64KiB_free_text", large("body", `if err != nil { return err; }\n`)},
}

func skipUnderRace(t *testing.T) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok &&
		slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
}

func TestAllowedCallsDoNotAllocate(t *testing.T) {
	skipUnderRace(t)
	g := mustNew(t, benchConfig)
	calls := []string{`{"version":"^1.2.3-rc.1","op":"value_counts_of_each_column_in_the_frame","to":[{"a":"b"}]}`}
	for _, c := range allowedCalls {
		calls = append(calls, c.arguments)
	}
	for _, c := range calls {
		arguments := []byte(c)
		allocs := testing.AllocsPerRun(20, func() {
			if d := g.Check("send_mail", arguments); d.Verdict != allow {
				t.Fatal(d.Detail)
			}
		})
		if allocs != 0 {
			t.Errorf("%.60s: %v allocations", c, allocs)
		}
	}
}

// BenchmarkCheck reports, as x-unmarshal, the median cost of an allowed call
// over that of json.Unmarshal into a map, taking turns between the two.
func BenchmarkCheck(b *testing.B) {
	g := mustNew(b, benchConfig)
	for _, c := range allowedCalls {
		b.Run(c.name, func(b *testing.B) {
			arguments := []byte(c.arguments)
			batch := 1 + 16<<10/len(arguments)
			timed := func(f func() bool) float64 {
				start := time.Now()
				for range batch {
					if !f() {
						b.Fatal("the call failed")
					}
				}
				return float64(time.Since(start)) / float64(batch)
			}
			var ours, theirs []float64
			for b.Loop() {
				ours = append(ours, timed(func() bool { return g.Check("comment", arguments).Allowed }))
				theirs = append(theirs, timed(func() bool {
					var m map[string]any
					return json.Unmarshal(arguments, &m) == nil
				}))
			}
			b.ReportMetric(median(ours), "ns/op")
			b.ReportMetric(median(ours)/median(theirs), "x-unmarshal")
		})
	}
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)/2]
}
