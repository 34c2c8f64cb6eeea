package lines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/text"
)

// maxLength is the longest line that Answer reads, in bytes.
const maxLength = 64 << 20

// A Judge returns the answer to a line, and whether it allows the line. For a
// line that is too long it gets [ErrTooLong] instead.
type Judge[T any] func(line []byte, err error) (answer T, allowed bool)

// Answer writes one line to out for each line of in, as soon as it is read: the
// judge's answer as JSON, or a blank line for a blank one. It reports whether
// every line was allowed.
//
// When ctx ends, Answer returns at once and abandons a read that is under way.
func Answer[T any](ctx context.Context, in io.Reader, out io.Writer, judge Judge[T]) (bool, error) {
	type result struct {
		allowed bool
		err     error
	}
	done := make(chan result, 1)
	go func() {
		allowed, err := answerAll(ctx, NewReader(in, maxLength), out, judge)
		done <- result{allowed, err}
	}()
	select {
	case r := <-done:
		return r.allowed, r.err
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

func answerAll[T any](ctx context.Context, r *Reader, out io.Writer, judge Judge[T]) (bool, error) {
	all := true
	for {
		line, err := r.Next()
		switch {
		case ctx.Err() != nil:
			return false, context.Cause(ctx)
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil && !errors.Is(err, ErrTooLong):
			return false, fmt.Errorf("cannot read the input: %w", err)
		}
		var str []byte
		if err != nil || len(bytes.Trim(line, " \t\r")) > 0 {
			answer, allowed := judge(line, err)
			all = all && allowed
			if str, err = json.Marshal(answer, jsontext.AllowInvalidUTF8(true)); err != nil {
				return false, err
			}
		}
		if _, err := io.WriteString(out, text.JSON(string(str))+"\n"); err != nil {
			return false, fmt.Errorf("cannot write the answer: %w", err)
		}
	}
}
