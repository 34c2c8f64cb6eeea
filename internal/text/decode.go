package text

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r as UTF-8. A byte order mark selects UTF-8 or UTF-16 and is dropped. Without
// one the bytes pass unchanged, valid or not. The first read waits for three bytes.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is [NewReader] for the content of a whole file.
func Decode(data []byte) string {
	decoded, _ := io.ReadAll(NewReader(bytes.NewReader(data))) // bad UTF-16 becomes U+FFFD, not an error
	return string(decoded)
}

// TrimBOM drops the byte order mark of one line of UTF-8, as joining files leaves it. It does not copy.
func TrimBOM(line []byte) []byte { return bytes.TrimPrefix(line, []byte("\ufeff")) }
