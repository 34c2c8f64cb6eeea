package text

import "testing"

func TestEscape(t *testing.T) {
	for _, tt := range []struct{ name, in, line, block string }{
		{name: "plain", in: `grep 'a\b' café 日本語 🙂`, line: `grep 'a\b' café 日本語 🙂`},
		{name: "layout", in: "a\n\tb\r\n", line: `a\n\tb\r\n`, block: "a\n\tb\\r\n"},
		{name: "escape sequence", in: "\x1b[2Kok\x07\x7f\x00", line: `\x1b[2Kok\x07\x7f\x00`},
		{name: "C1", in: "\u009b2K\u0085", line: `\u009b2K\u0085`},
		{name: "direction", in: "a\u202eb\u2066c\u061c", line: `a\u202eb\u2066c\u061c`},
		{name: "zero width", in: "r\u200bm\ufeff\u00ad", line: `r\u200bm\ufeff\u00ad`},
		{name: "blank but printable", in: "\u3164\u2800\ufe0f\u034f", line: `\u3164\u2800\ufe0f\u034f`},
		{name: "other spaces", in: "a\u00a0b\u2028", line: `a\u00a0b\u2028`},
		{name: "tag", in: "\U000e0041", line: `\U000e0041`},
		{name: "bad UTF-8", in: "a\x9b\xff\ufffd", line: `a\x9b\xff` + "\ufffd"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if tt.block == "" {
				tt.block = tt.line
			}
			if got := Line(tt.in); got != tt.line {
				t.Errorf("Line = %q, want %q", got, tt.line)
			}
			if got := Block(tt.in); got != tt.block {
				t.Errorf("Block = %q, want %q", got, tt.block)
			}
		})
	}
}

func TestJSON(t *testing.T) {
	got := JSON("{\"é\":\"a\\n \u009b\u202e\U000e0041\"}")
	if want := `{"é":"a\n \u009b\u202e\udb40\udc41"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
