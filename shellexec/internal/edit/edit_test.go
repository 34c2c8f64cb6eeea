package edit

import (
	"strings"
	"testing"
)

func TestApply(t *testing.T) {
	for _, c := range []struct {
		content string
		r       Replacement
		want    string
	}{
		{"a\nb\nc\n", Replacement{Old: "b", New: "x\ny"}, "a\nx\ny\nc\n"},
		{"a\r\nb\r\nc", Replacement{Old: "a\nb", New: "x\ny\nz"}, "x\r\ny\r\nz\r\nc"},
		{"a\r\nb\r\nc", Replacement{Old: "c", New: "c\nd"}, "a\r\nb\r\nc\r\nd"},
		{"a\r\nb\r\n", Replacement{Old: "\nb\n", New: ""}, "a"},
		{"a\nb\n", Replacement{Old: "a\r\nb", New: "x\r\ny"}, "x\ny\n"},
		{"k\r\nk\nk\r\n", Replacement{Old: "k", New: "1\n2", All: true}, "1\r\n2\r\n1\n2\n1\r\n2\r\n"},
		{"\ufeffcaf\xe9 $1 a", Replacement{Old: "$1 a", New: `$0\1`}, "\ufeffcaf\xe9 $0\\1"},
		{"aaa", Replacement{Old: "aa", New: "b", All: true}, "ba"},
	} {
		if got, _, err := c.r.Apply("f", c.content); got != c.want || err != nil {
			t.Errorf("%q with %+v: got %q, %v; want %q", c.content, c.r, got, err, c.want)
		}
	}
}

func TestTheDiffIsShort(t *testing.T) {
	_, report, _ := Replacement{Old: "four", New: "4"}.Apply("f", "one\r\ntwo\r\nthree\r\nfour\r\nfive\r\n")
	if want := "--- f\n+++ f\n@@ -2,4 +2,4 @@\n two\n three\n-four\n+4\n five\n"; report != want {
		t.Errorf("got\n%s", report)
	}
	_, report, _ = Replacement{Old: "x", New: "y", All: true}.Apply("f",
		strings.Repeat(strings.Repeat("x", 500)+"\n", 99))
	if len(report) > 2000 || !strings.Contains(report, "49500 occurrences") {
		t.Errorf("got\n%s", report)
	}
}

func TestFailuresShowTheLines(t *testing.T) {
	const content = "package a\n\nfunc add(a, b int) int {\n\treturn a + b\n}\n\nfunc sub(a, b int) int {\n\treturn " +
		"a - b\n}\n"
	for old, want := range map[string]string{
		"func sub(a, b int) int {\n    return a - b": "white space:\n6\t\n7\tfunc sub(a, b int) int {\n8\t\treturn " +
			"a - b\n9\t}",
		"func add(x, y int) int {": "lines:\n2\t\n3\tfunc add(",
		"int {":                    "occurs 2 times",
		"return a":                 "\n4\t\treturn a + b\n8\t\treturn a - b",
		"zzz":                      "No line",
		"":                         "write_file",
		"new":                      "the same",
	} {
		if _, _, err := (Replacement{Old: old, New: "new"}).Apply("f", content); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", old, err, want)
		}
	}
	for content, want := range map[string]string{"aaa": "2 times", "a\x00a\x00": "UTF-16"} {
		if _, _, err := (Replacement{Old: "aa"}).Apply("f", content); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
