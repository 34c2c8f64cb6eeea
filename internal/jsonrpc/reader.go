package jsonrpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

const (
	maxMessage = 64 << 20
	readBuffer = 128 << 10
	keptBuffer = 4 << 20 // a larger one is dropped after its line
)

// ErrTooLong reports a line that is longer than a Reader's limit.
var ErrTooLong = fmt.Errorf("it is larger than the limit of %d MiB", maxMessage>>20)

// A Reader splits a stream into lines, in bounded memory.
type Reader struct {
	Limit int // the bytes in a line, not counting its end

	in   *bufio.Reader
	long []byte // holds a line that in cannot
	err  error
}

// NewReader returns a Reader of src with a limit of 64 MiB.
func NewReader(src io.Reader) *Reader {
	return &Reader{Limit: maxMessage, in: bufio.NewReaderSize(src, readBuffer)}
}

// Next returns the next line with its line end, which the last line may lack.
// The line is valid until the next call.
//
// A line that is too long is skipped. Next then returns [ErrTooLong] with an
// outline of the message, from which [Parse] can tell whom to answer, and the
// Reader stays usable. Any other error is the source's, and final.
func (r *Reader) Next() ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	if r.long = r.long[:0]; cap(r.long) > keptBuffer {
		r.long = nil
	}
	line, more := r.nextPart()
	if more {
		for r.collect(line); more && len(r.long) <= r.Limit+len("\r"); r.collect(line) {
			line, more = r.nextPart()
		}
		line = r.long
	}
	if len(line) == 0 {
		return nil, r.err
	} else if len(TrimEnd(line)) <= r.Limit {
		return line, nil
	}
	var o outline
	for o.write(line); more; o.write(line) {
		line, more = r.nextPart()
	}
	return o.text, ErrTooLong
}

// nextPart returns the rest of the current line, or as much as the buffer holds.
func (r *Reader) nextPart() (part []byte, more bool) {
	part, err := r.in.ReadSlice('\n')
	if more = errors.Is(err, bufio.ErrBufferFull); !more {
		r.err = err
	}
	return part, more
}

// collect appends to r.long, which grows in few steps and not much past the limit.
func (r *Reader) collect(part []byte) {
	if size := len(r.long) + len(part); size > cap(r.long) {
		r.long = append(make([]byte, 0, min(4*size, r.Limit+2*readBuffer)), r.long...)
	}
	r.long = append(r.long, part...)
}

// TrimEnd returns a line without its LF or CRLF.
func TrimEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// ReadLines hands each line of src to handle, or else its outline and [ErrTooLong]. It returns
// nil at the end of src. Once ctx is done, it returns after the read that is under way.
func ReadLines(ctx context.Context, src io.Reader, handle func(line []byte, tooLong error)) error {
	for lines := NewReader(src); ; {
		line, err := lines.Next()
		if ctx.Err() != nil || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, ErrTooLong) {
			return err
		}
		handle(line, err)
	}
}
