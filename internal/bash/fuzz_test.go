package bash_test

import (
	"testing"

	"github.com/sinkguard/sinkguard/internal/bash"
	"github.com/sinkguard/sinkguard/internal/bash/bashtest"
)

// FuzzUnsupported holds that any text can be checked, and that a refusal names
// the construct and a way round it. Nothing is run.
func FuzzUnsupported(f *testing.F) {
	for _, c := range bashtest.Cases() {
		f.Add(c.Script)
	}
	f.Add("() ls")
	f.Fuzz(func(t *testing.T, script string) {
		if u := bash.Check(script); u != nil && (u.Construct == "" || u.Workaround == "") {
			t.Errorf("%q: %+v", script, *u)
		}
	})
}
