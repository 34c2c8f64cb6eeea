package faults

import (
	"strings"
	"testing"
)

// Each call past a limit is told which, and the session goes on.
func TestPastALimit(t *testing.T) {
	t.Parallel()
	s := start(t, command(t, "serve"))
	s.listen()
	nest := func(open, middle, end string, n int) string {
		return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
	}
	for name, c := range map[string]struct{ script, says string }{
		"script":        {"#" + strings.Repeat("x", 1<<20), "LIMIT"},
		"commands":      {strings.Repeat(":\n", 20_001), "LIMIT"},
		"words":         {"echo" + strings.Repeat(" a", 400_000), "LIMIT"},
		"nesting":       {nest("( ", ":", " )", 100_000), "LIMIT"},
		"chain":         {strings.Repeat(": && ", 10_000) + ":", "LIMIT"},
		"wrappers":      {strings.Repeat("nice ", 40) + "true", "LIMIT"},
		"path":          {"echo > " + strings.Repeat("a/", 2049), "4096 bytes"},
		"kept variable": {"export x=$(printf %200000s)", "not kept"},
	} {
		t.Run(name, func(t *testing.T) {
			says(t, s.call(1, "execute_command", object{"command": c.script}).text(), c.says)
			says(t, s.call(2, "execute_command", object{"command": "echo after"}).text(), "after")
		})
	}
	job := object{"command": "sleep 100", "run_in_background": true}
	for id := range 16 {
		if r := s.call(id, "execute_command", job); r.result().IsError {
			t.Fatal(r.text())
		}
	}
	says(t, s.call(16, "execute_command", job).text(), "LIMIT")
}
