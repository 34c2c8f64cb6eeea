package config

import (
	"os"
	"reflect"
	"regexp"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// FuzzParse holds that any text is refused with a message or gives a guard, and
// that its Document reads the same.
func FuzzParse(f *testing.F) {
	manual, err := os.ReadFile("../../../../docs/guard.md")
	if err != nil {
		f.Fatal(err)
	}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1) {
		f.Add(string(example[1]))
	}
	f.Add("servers:\n  a: &a {guard: {mode: warn}}\n  b:\n    <<: *a\nshell:\n  deny: [{rule: a b, message: !!str " +
		"c}]\n  root: |\n    x\n")
	f.Add("guard: {shell_args: [<<, 1.10, 'no'], tools: {null: {}, a: }, mode:deny}\nshell: {network: yes, " +
		"max_output: 010}")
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
		} else {
			written, _ := yaml.Dump(file.Document())
			if again, err := Parse(string(written)); err != nil || !reflect.DeepEqual(again.Guard, file.Guard) ||
				!reflect.DeepEqual(again.Shell, file.Shell) || !reflect.DeepEqual(again.Servers, file.Servers) {
				t.Errorf("%q is written as %q: %v", src, written, err)
			}
		}
	})
}
