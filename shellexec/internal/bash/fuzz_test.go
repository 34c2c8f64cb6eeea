package bash_test

import (
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
)

// FuzzUnsupported holds that any text can be checked, and that a refusal names
// the construct and a way round it. Respelling adds only quotes, spaces and
// newlines. Nothing is run.
func FuzzUnsupported(f *testing.F) {
	for _, c := range bashtest.Cases() {
		f.Add(c.Script)
	}
	f.Add("() ls")
	bare := strings.NewReplacer(`"`, "", " ", "", "\n", "")
	f.Fuzz(func(t *testing.T, script string) {
		if u := bash.Check(script); u != nil && (u.Construct == "" || u.Workaround == "") {
			t.Errorf("%q: %+v", script, *u)
		}
		if respelled := bash.Respell(script); bare.Replace(respelled) != bare.Replace(script) {
			t.Errorf("%q became %q", script, respelled)
		}
	})
}
