package quoting

import (
	"strings"
	"testing"
)

func TestAnExampleHasTheRisksOfItsValue(t *testing.T) {
	for _, value := range []string{
		"", "main", "-v", "a b", "a -b", "- fix", "Tom & Jerry (1940).mp4", "It costs $50", "it's", `say "hi"`, `"a"`,
		"*.go",
		"~/a", "#1", `C:\a\b`, `a\`, "a;b", "x\ny", "`id`", "$(id)", "https://a/?b=1&c=2", "100%", "%PATH%", "日本語",
		"a=b,c",
	} {
		var tokens []string
		for _, token := range []string{"&", ";", "\n", "`", "$("} {
			if strings.Contains(value, token) {
				tokens = append(tokens, token)
			}
		}
		risks := RisksOf([]byte(value))
		for _, c := range Contexts() {
			if risks.In(c) != (c.Check([]byte(value)).Effect != Intact) {
				t.Errorf("%q in %s: the risks are %b", value, c, risks)
			}
		}
		if example := risks.Example(tokens); RisksOf([]byte(example)) != risks {
			t.Errorf("%q has %b, and its example %q has %b", value, risks, example, RisksOf([]byte(example)))
		}
	}
}

func TestRisksOfSeveralWords(t *testing.T) {
	values := generate()
	for i, v := range values {
		value := []byte([]string{"", "a b ", " "}[i%3] + v + " plain words " + values[i*7%len(values)] + []string{"",
			" end"}[i%2])
		for _, c := range Contexts() {
			if RisksOf(value).In(c) != (c.Check(value).Effect != Intact) {
				t.Errorf("%q in %s: the risks are %b", value, c, RisksOf(value))
			}
		}
	}
}

// BenchmarkRisksOf shows what describing a value adds to a call's record.
func BenchmarkRisksOf(b *testing.B) {
	for name, value := range map[string]string{
		"name": "owner/name.js", "word": strings.Repeat("a", 64), "prose": strings.Repeat("some plain words, ", 900),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				RisksOf([]byte(value))
			}
		})
	}
}
