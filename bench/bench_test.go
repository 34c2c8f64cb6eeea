//go:build linux

package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// The figures are not judged: only that each kind of case runs and gets the replies it expects.
func TestEachKindOfCaseRuns(t *testing.T) {
	testkit.Require(t, "git")
	cmd := exec.Command(testkit.Build(t, "./bench"), "-time", "0", "-rows", "guard/small|proxy/(small|start|memory)|hook/python|shell/pipeline|growth/tools")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, work := range []string{
		"Guard, 3 short arguments", "Proxy round trip, 64 B", "Proxy start to first reply", "Proxy memory when idle",
		"A shell started under Python's hook",
		"`execute_command`: `cat f \\| grep x \\| wc -l`", "Time for a list of 2000 tools", "Memory for a list of 2000 tools",
	} {
		if !strings.Contains(string(out), "\n| "+work+" | ") {
			t.Errorf("no row for %s in:\n%s", work, out)
		}
	}
}

func TestARowSaysWhetherItsTargetHolds(t *testing.T) {
	for limit, want := range map[float64]string{
		1.5:      "| a | 1.5 µs | b | 1 µs | 1.50× | ≤ 1.5× | yes |",
		1.4:      "| a | 1.5 µs | b | 1 µs | 1.50× | ≤ 1.4× | **no** |",
		noTarget: "| a | 1.5 µs | b | 1 µs | 1.50× |  |  |",
	} {
		if got := ratioRow("a", elapsed(1500), "b", elapsed(1000), limit).String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
