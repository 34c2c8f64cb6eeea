package quoting

import (
	"bytes"
	"testing"
)

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		context Context
		pass    []string
		refuse  map[string]string // the token, by value
	}{{
		Double, []string{"", "$", "5$", "a$ b", `a\b`, "!", "it's", "a;b\n", "$'"},
		map[string]string{
			`a\`: `\`, `a\\b`: `\`, "a\\\nb": `\`, `a"`: `"`, "$a": "$", "$(a)": "$(", "$[1]": "$[", "${": "${",
			"`": "`", "\x00": "\x00",
			"$\x01(": "$(", "$\x7f\x01{": "${", "\\\x01\x7f": `\`,
		},
	}, {
		Single, []string{"", `$(a) "b" \`},
		map[string]string{"it's": "'", "a\x00": "\x00"},
	}, {
		Unquoted, []string{"a#b", "a~b", "a=b", "{a}", "{a},{b}", "{a..bc}", "a]", "[", "[]", "[!]", "[a/b]", "--a=~",
			"a=b=~", "a$", "a\rb"},
		map[string]string{
			"": "", "#a": "#", "~a": "~", "a=~": "~", "a+=b:~": "~", "{a,b}": "{", "{a},b}": "{", "{1..3}": "{",
			"{a..e..2}": "{",
			"[a]":       "[", "[]]": "[", "[^]": "[", "*": "*", "a b": " ", "a && b": "&&", "\x00": "\x00",
		},
	}, {
		Words, []string{"", " -p  80,443\t", "[a b]", "{a, b}"},
		map[string]string{"a #b": "#", "a ~": "~", "a\nb": "\n", "'a b'": "'"},
	}, {
		FlagValue, []string{"", "#fff", "~", `say "a;b"`},
		map[string]string{"a;b": ";", "a\tb": "\t", `"a"`: `"`, `a \"`: `\`},
	}, {
		Nested, []string{"a;b c"},
		map[string]string{"'": "'", `"`: `"`},
	}} {
		for _, v := range c.pass {
			if got := c.context.Check([]byte(v)); got != (Change{}) {
				t.Errorf("%s: %q is refused for %q", c.context, v, got.Token)
			}
		}
		for v, token := range c.refuse {
			if got := c.context.Check([]byte(v)); got.Effect == Intact || got.Token != token {
				t.Errorf("%s: %q gives %+v, want the token %q", c.context, v, got, token)
			}
		}
	}
}

// Quadratic work on these would outlast the test's time limit.
func TestLongValuesPassWithoutAllocating(t *testing.T) {
	for _, unit := range []string{"{", "[", "{,", "{1..", "}", "[/", "a=", "$."} {
		value := bytes.Repeat([]byte(unit), 1<<20/len(unit))
		for _, c := range []Context{Words, Double, FlagValue} {
			// The count is the whole process's, so in one run the runtime's own could show.
			if n := testing.AllocsPerRun(8, func() {
				if c.Check(value).Effect != Intact {
					t.Errorf("%s refuses a run of %q", c, unit)
				}
			}); n > 0 {
				t.Errorf("%s allocates on a run of %q", c, unit)
			}
		}
	}
}
