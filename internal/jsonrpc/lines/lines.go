// Package lines reads JSON Lines input, and writes one answer for each line.
package lines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/text"
)

// ErrTooLong reports a line over the limit. The line has been skipped, and the
// next one can be read.
var ErrTooLong = errors.New("the line is too long")

// A Reader reads lines that end in LF or CRLF, from UTF-8 or, after a byte order
// mark, UTF-16. Once three bytes have come, it never waits for input past the end of the line it returns.
type Reader struct{ in *jsonrpc.Reader }

// NewReader returns a Reader for lines of up to limit bytes of UTF-8.
func NewReader(r io.Reader, limit int) *Reader {
	in := jsonrpc.NewReader(text.NewReader(r))
	in.Limit = limit
	return &Reader{in}
}

// Next returns the next line without its ending, valid until the next call.
// After the last line it returns io.EOF.
func (r *Reader) Next() ([]byte, error) {
	line, err := r.in.Next()
	if errors.Is(err, jsonrpc.ErrTooLong) {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, r.in.Limit)
	}
	return text.TrimBOM(jsonrpc.TrimEnd(line)), err // files joined with cat each bring their own mark
}

// A Judge returns the answer to a line, and whether it allows the line. For a
// line over 64 MiB it gets [ErrTooLong] instead.
type Judge[T any] func(line []byte, err error) (answer T, allowed bool)

// Answer writes one line to out for each line of in, as soon as it is read: the
// judge's answer as JSON, or a blank line for a blank one. It reports whether
// every line was allowed.
//
// When ctx ends, Answer returns at once and abandons a read that is under way.
func Answer[T any](ctx context.Context, in io.Reader, out io.Writer, judge Judge[T]) (bool, error) {
	all, done := true, make(chan error, 1)
	go func() { done <- answerAll(ctx, NewReader(in, 64<<20), out, judge, &all) }()
	select {
	case err := <-done:
		return all && err == nil, err
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

func answerAll[T any](ctx context.Context, r *Reader, out io.Writer, judge Judge[T], allAllowed *bool) error {
	for {
		line, err := r.Next()
		if ctx.Err() != nil || errors.Is(err, io.EOF) {
			return context.Cause(ctx)
		} else if err != nil && !errors.Is(err, ErrTooLong) {
			return fmt.Errorf("cannot read the input: %w", err)
		}
		var encoded []byte
		if err != nil || len(bytes.Trim(line, " \t\r")) > 0 {
			answer, allowed := judge(line, err)
			*allAllowed = *allAllowed && allowed
			if encoded, err = json.Marshal(answer, jsontext.AllowInvalidUTF8(true)); err != nil {
				return err
			}
		}
		if _, err := io.WriteString(out, text.JSON(string(encoded))+"\n"); err != nil {
			return fmt.Errorf("cannot write the answer: %w", err)
		}
	}
}

// Object reads line as one JSON object, and returns the members it has among
// keys. Their values are the line's own bytes, in which only syntax is checked.
//
// It is an error for one of keys to be repeated or spelled in another case,
// since JSON readers disagree on which member counts. Other members are ignored.
// No error repeats text from the line.
func Object(line []byte, keys ...string) (map[string]jsontext.Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(line),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if dec.PeekKind() != '{' {
		return nil, errors.New("the line is not a JSON object")
	}
	err := dec.SkipValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("the line is not valid JSON at byte %d", syntax.ByteOffset+1)
	} else if err != nil {
		return nil, errors.New("the line ends inside the JSON object")
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON object")
	}
	members := make(map[string]jsontext.Value, len(keys))
	for name, value := range jsonrpc.Members(jsonrpc.Trim(line)) {
		switch i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, name) }); {
		case i < 0:
		case name != keys[i]:
			return nil, fmt.Errorf("the key %q is spelled in another case", keys[i])
		case members[name] != nil:
			return nil, fmt.Errorf("the key %q appears twice", name)
		default:
			members[name] = value
		}
	}
	return members, nil
}
