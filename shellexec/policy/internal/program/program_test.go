package program

import (
	"testing"

	"github.com/sinkguard/sinkguard/shellexec/policy/internal/argv"
)

// Rows compile on first use, so a mistake in one would otherwise wait for it.
// Every row must also cope with its arguments missing or unknown.
func TestEveryRow(t *testing.T) {
	for name := range programs() {
		p := Lookup(name)
		if p == unknown {
			t.Errorf("%s is not found", name)
		}
		for _, args := range [][]argv.Word{nil, {anyWords}, argv.Literal(""), argv.Literal("-c"), argv.Literal("--", "-")} {
			if f := p.Inspect(name, args); f.Name == "" || f.Args == nil {
				t.Errorf("%s %v: %+v", name, args, f)
			}
		}
	}
}
