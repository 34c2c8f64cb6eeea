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

	maxOutline       = 1 << 20
	maxOutlineString = 4 << 10
)

// ErrTooLong reports a line that is past the limit.
var ErrTooLong = fmt.Errorf("it is larger than the limit of %d MiB", maxMessage>>20)

// ReadLines hands each line of src to handle, with its line end, which the last line may lack. The line
// is valid until handle returns. One over 64 MiB is skipped in bounded memory: handle then gets
// [ErrTooLong] and an outline of the message, from which [Parse] can tell whom to answer.
//
// It returns nil at the end of src. Once ctx is done, it returns after the read that is under way.
func ReadLines(ctx context.Context, src io.Reader, handle func(line []byte, tooLong error)) error {
	return readLines(ctx, src, maxMessage, handle)
}

func readLines(ctx context.Context, src io.Reader, limit int, handle func(line []byte, tooLong error)) error {
	in := bufio.NewReaderSize(src, readBuffer)
	var long []byte // holds a line that in cannot
	for {
		line, err := in.ReadSlice('\n')
		unfinished := func() bool { return errors.Is(err, bufio.ErrBufferFull) }
		if unfinished() {
			long = append(long[:0], line...)
			for unfinished() && len(long) <= limit+len("\r") {
				line, err = in.ReadSlice('\n')
				if size := len(long) + len(line); size > cap(long) { // in few steps, and not much past the limit
					long = append(make([]byte, 0, min(4*size, limit+2*readBuffer)), long...)
				}
				long = append(long, line...)
			}
			line = long
		}
		var tooLong error
		if len(TrimEnd(line)) > limit {
			var o outline
			for o.write(line); unfinished(); o.write(line) {
				line, err = in.ReadSlice('\n')
			}
			line, tooLong = o.text, ErrTooLong
		}
		if ctx.Err() == nil && (len(line) > 0 || tooLong != nil) {
			handle(line, tooLong)
		}
		switch {
		case ctx.Err() != nil || errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case cap(long) > keptBuffer:
			long = nil
		}
	}
}

// TrimEnd returns a line without its LF or CRLF.
func TrimEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// An outline keeps the envelope of a message, or of each member of a batch, as
// the message streams past. Nested values and long strings are emptied:
//
//	{"result":{},"jsonrpc":"2.0","id":7}
//
// The start of the line would not do, as the TypeScript SDK writes the id last.
type outline struct {
	text  []byte
	depth int

	inString, escaped bool
	stringAt, length  int // of the current string: offset in text, bytes seen
}

func (o *outline) write(p []byte) {
	for _, c := range p {
		if o.inString {
			o.stringByte(c)
			continue
		}
		switch c {
		case ' ', '\t', '\r', '\n':
		case '{', '[':
			o.keep(c)
			o.depth++
		case '}', ']':
			o.depth--
			o.keep(c)
		case '"':
			o.keep(c)
			o.inString, o.stringAt, o.length = true, len(o.text), 0
		default:
			o.keep(c)
		}
	}
}

func (o *outline) stringByte(c byte) {
	o.inString = o.escaped || c != '"'
	o.escaped = !o.escaped && c == '\\'
	o.length++
	if o.length > maxOutlineString {
		o.text = o.text[:o.stringAt]
		if o.inString {
			return
		}
	}
	o.keep(c)
}

func (o *outline) keep(c byte) {
	inEnvelope := o.depth <= 1 || o.depth == 2 && len(o.text) > 0 && o.text[0] == '['
	if inEnvelope && len(o.text) < maxOutline {
		o.text = append(o.text, c)
	}
}
