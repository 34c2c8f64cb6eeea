package jsonrpc

import (
	"bytes"
	"fmt"
	"io"
)

// MaxMessage is the size of the longest line that is relayed, in bytes, not
// counting its line end.
const MaxMessage = 64 << 20

const (
	initialBuffer = 128 << 10
	keptBuffer    = 1 << 20 // a larger buffer is dropped once it is empty
)

// ErrTooLong reports a line longer than [MaxMessage].
var ErrTooLong = fmt.Errorf("it is larger than the limit of %d MiB", MaxMessage>>20)

// A Reader splits a stream into lines, in bounded memory.
type Reader struct {
	src        io.Reader
	limit      int
	buf        []byte
	start, end int // buf[start:end] is read but not yet returned
	err        error
}

// NewReader returns a Reader of src.
func NewReader(src io.Reader) *Reader {
	return &Reader{src: src, limit: MaxMessage, buf: make([]byte, initialBuffer)}
}

// Next returns the next line with its line end, which the last line may lack.
// The line is valid until the next call.
//
// A line that is too long is skipped. Next then returns [ErrTooLong] with an
// outline of the message, from which [Parse] can tell whom to answer, and the
// Reader stays usable. Any other error is the source's, and final.
func (r *Reader) Next() ([]byte, error) {
	if r.start == r.end {
		r.start, r.end = 0, 0
		if len(r.buf) > keptBuffer {
			r.buf = make([]byte, initialBuffer)
		}
	}
	for searched := 0; ; r.fill() {
		unread := r.buf[r.start:r.end]
		line := unread
		i := bytes.IndexByte(unread[searched:], '\n')
		if i >= 0 {
			line = unread[:searched+i+1]
		}
		switch {
		case len(line) > r.limit && len(bytes.TrimSuffix(bytes.TrimSuffix(line, newline), []byte("\r"))) > r.limit:
			return r.skipLine(), ErrTooLong
		case i >= 0 || r.err != nil && len(line) > 0:
			r.start += len(line)
			return line, nil
		case r.err != nil:
			return nil, r.err
		}
		searched = len(unread)
	}
}

var newline = []byte("\n")

// fill reads once, after making room.
func (r *Reader) fill() {
	if r.end == len(r.buf) {
		unread := r.buf[r.start:r.end]
		if r.start == 0 {
			size := 2 * len(r.buf) // so that a line under keptBuffer gets a buffer that is kept
			if size > keptBuffer {
				size *= 2
			}
			if size >= r.limit/2 {
				size = r.limit + len("\r\n")
			}
			r.buf = make([]byte, size)
		}
		r.start, r.end = 0, copy(r.buf, unread)
	}
	var n int
	n, r.err = r.src.Read(r.buf[r.end:])
	r.end += n
}

// skipLine consumes the current line and returns its outline.
func (r *Reader) skipLine() []byte {
	var o outline
	for {
		part, _, found := bytes.Cut(r.buf[r.start:r.end], newline)
		o.write(part)
		if found {
			r.start += len(part) + 1
			return o.text
		}
		r.start, r.end = 0, 0
		if r.err != nil {
			return o.text
		}
		r.fill()
	}
}
