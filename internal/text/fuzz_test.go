package text_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/text"
)

// FuzzEscapes holds that a line is printable and needs no second escaping, and
// that JSON keeps its value.
func FuzzEscapes(f *testing.F) {
	for _, seed := range []string{
		"plain é", "a\r\n\tb", "\x1b[2J\x7f\u009b", "\u202e\u2800\ufe0f\U000e0041", "\xff\\",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		line := text.Line(s)
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("Line(%q) = %q", s, line)
		}
		if text.Line(line) != line || text.Line(text.Block(s)) != line {
			t.Errorf("%q changes when it is escaped again", s)
		}
		encoded, _ := json.Marshal(s)
		var got string
		if err := json.Unmarshal([]byte(text.JSON(string(encoded))), &got); err != nil || got != string([]rune(s)) {
			t.Errorf("%q came back from JSON as %q, %v", s, got, err)
		}
	})
}
