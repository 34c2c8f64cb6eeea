// Package lines reads JSON Lines input, and writes one answer for each line.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sinkguard/sinkguard/internal/text"
)

// ErrTooLong reports a line over the limit. The line has been skipped, and the
// next one can be read.
var ErrTooLong = errors.New("the line is too long")

// A Reader reads lines that end in LF or CRLF, from UTF-8 or, after a byte order
// mark, UTF-16. Once three bytes have come, it never waits for input past the end of the line it returns.
type Reader struct {
	in    *bufio.Reader
	limit int
	line  []byte
}

// NewReader returns a Reader for lines of up to limit bytes of UTF-8.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(text.NewReader(r), 64<<10), limit: limit}
}

// Next returns the next line without its ending, valid until the next call.
// After the last line it returns io.EOF.
func (r *Reader) Next() ([]byte, error) {
	r.line = r.line[:0]
	for {
		chunk, err := r.in.ReadSlice('\n')
		if len(r.line) <= r.limit+len("\r\n") {
			r.line = append(r.line, chunk...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && (!errors.Is(err, io.EOF) || len(r.line) == 0) {
			return nil, err
		}
		line := bytes.TrimSuffix(bytes.TrimSuffix(r.line, []byte("\n")), []byte("\r"))
		if len(line) > r.limit {
			return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, r.limit)
		}
		// Files joined with cat each bring their own mark.
		return text.TrimBOM(line), nil
	}
}
