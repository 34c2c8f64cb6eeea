package format_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash/format"
)

// FuzzPrintf holds that any layout ends with bounded output, that %s changes
// nothing, and that %b undoes the doubling of backslashes.
func FuzzPrintf(f *testing.F) {
	for _, c := range bashtest.Cases() {
		if _, rest, ok := strings.Cut(c.Script, "printf '"); ok {
			layout, _, _ := strings.Cut(rest, "'")
			f.Add(layout, "12", `-1.5e3\c`)
		}
	}
	f.Fuzz(func(t *testing.T, layout, a, b string) {
		if out, _ := format.Printf(layout, []string{a, b}, time.UTC); len(out) > 128<<20 {
			t.Errorf("%q printed %d bytes", layout, len(out))
		}
		if out, errs := format.Printf("%s%b", []string{a, strings.ReplaceAll(b, `\`, `\\`)}, time.UTC); out != a+b || errs != nil {
			t.Errorf("%q and %q were printed as %q, %v", a, b, out, errs)
		}
	})
}
