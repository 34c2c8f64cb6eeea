package config

import (
	"os"
	"regexp"
	"testing"
	"unicode/utf8"
)

// FuzzParse holds that any text is refused with a message or gives a guard, and
// that Quote turns it into YAML for that very text.
func FuzzParse(f *testing.F) {
	manual, err := os.ReadFile("../../../../docs/guard.md")
	if err != nil {
		f.Fatal(err)
	}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1) {
		f.Add(string(example[1]))
	}
	f.Add("servers:\n  a: &a {guard: {mode: warn}}\n  b:\n    <<: *a\nshell:\n  deny: [{rule: a b, message: !!str c}]\n  root: |\n    x\n")
	f.Fuzz(func(t *testing.T, src string) {
		if !utf8.ValidString(src) {
			return // Load refuses it before parsing
		}
		if file, err := Parse(src); err != nil {
			if err.Error() == "" {
				t.Errorf("%q is refused without a message", src)
			}
		} else if _, err := file.NewGuard(""); err != nil {
			t.Errorf("%q loads, but gives no guard: %v", src, err)
		}
		if src == "" || len(src) > maxFileSize/16 {
			return
		}
		if file, err := Parse("state_dir: " + Quote(src)); err != nil || file.StateDir != src {
			t.Errorf("%q does not come back from %s: %v", src, Quote(src), err)
		}
	})
}
