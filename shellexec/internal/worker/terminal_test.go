//go:build unix

package worker

import (
	"strings"
	"testing"
)

func TestTerminalOutputBecomesPlainText(t *testing.T) {
	for raw, want := range map[string]string{
		"a\r\n\r\nb\t\x07c\r\r\n":                    "a\n\nb\tc\n",
		"\x1b[1;31mré\x1b[0md \x1b[?25l\x1b(B✓\x1b=": "réd ✓",
		"\x1b]0;✓ title\x07a\x1b]8;;url\x1b\\b":      "ab",
		"\r\x1b[K10%\r\x1b[K20%\r\n":                 "10%\n20%\n",
	} {
		for _, size := range []int{1, len(raw)} {
			var got strings.Builder
			text := &plainText{out: &got, lineStart: true}
			for rest := raw; rest != ""; rest = rest[size:] {
				_, _ = text.Write([]byte(rest[:size]))
			}
			if got.String() != want {
				t.Errorf("%q in pieces of %d: got %q, want %q", raw, size, got.String(), want)
			}
		}
	}
}
