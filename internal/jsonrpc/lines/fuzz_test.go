package lines_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sinkguard/sinkguard/internal/jsonrpc/lines"
)

// FuzzReader holds that the reader splits as package strings does, and that a
// line over the limit costs no other line.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{"a\nb", "a\r\n\r\n", "too long\nok\n", "a\n\ufeffb\r"} {
		f.Add(seed, uint8(4))
	}
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		text = "\n" + text // so that no byte order mark changes the encoding
		r := lines.NewReader(iotest.HalfReader(strings.NewReader(text)), int(limit))
		for want := range strings.Lines(text) {
			want = strings.TrimSuffix(strings.TrimSuffix(want, "\n"), "\r")
			got, err := r.Next()
			if len(want) > int(limit) && errors.Is(err, lines.ErrTooLong) {
				continue
			}
			if len(want) > int(limit) || err != nil || string(got) != strings.TrimPrefix(want, "\ufeff") {
				t.Fatalf("line %q was read as %q, %v", want, got, err)
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("after the last line: %v", err)
		}
	})
}
