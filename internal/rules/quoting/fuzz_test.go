package quoting

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// FuzzIntact holds that a value which passes is, to a shell parser, the same
// words of one plain command. Nothing is run.
func FuzzIntact(f *testing.F) {
	for _, value := range generate()[:200] {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, c := range Contexts() {
			// Unlike shells, the parser refuses what is not UTF-8 and takes CR for a blank.
			if !passes(c, value) || c == Nested || !utf8.ValidString(value) || strings.Contains(value, "\r") {
				continue
			}
			lines, want := splice(c, value)
			file, err := syntax.NewParser().Parse(strings.NewReader(lines[0]), "")
			if err != nil || len(file.Stmts) != 1 {
				t.Fatalf("%s passes %q: %v", c, value, err)
			}
			call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
			if !ok {
				t.Fatalf("%s passes %q, which makes a %T", c, value, file.Stmts[0].Cmd)
			}
			words, err := expand.Fields(&expand.Config{NoUnset: true}, call.Args...)
			if err != nil || strings.Join(slices.Delete(words, 0, 1), "␞")+"␞" != want {
				t.Errorf("%s passes %q, which arrives as %q, %v", c, value, words, err)
			}
		}
	})
}
