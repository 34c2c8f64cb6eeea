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

// Answer writes one line to out for each line of in, as soon as it is read: the judge's answer as JSON,
// or a blank line for a blank one. It reports whether the judge allowed every line.
//
// Lines end in LF or CRLF, and are UTF-8 or, after a byte order mark, UTF-16. For one over 64 MiB the judge
// gets an error instead. When ctx ends, Answer returns at once and abandons a read that is under way.
func Answer[T any](ctx context.Context, in io.Reader, out io.Writer,
	judge func(line []byte, tooLong error) (answer T, allowed bool)) (allAllowed bool, _ error) {
	ctx, stop := context.WithCancelCause(ctx)
	refused := false
	handle := func(line []byte, err error) {
		line = text.TrimBOM(jsonrpc.TrimEnd(line)) // files joined with cat each bring their own mark
		if err != nil {
			line, err = nil, fmt.Errorf("the line is too long: %w", err)
		}
		var encoded []byte
		if err != nil || len(bytes.Trim(line, " \t\r")) > 0 {
			answer, allowed := judge(line, err)
			refused = refused || !allowed
			encoded, err = json.Marshal(answer, jsontext.AllowInvalidUTF8(true))
		}
		if err == nil {
			_, err = io.WriteString(out, text.JSON(string(encoded))+"\n")
		}
		if err != nil {
			stop(fmt.Errorf("cannot write the answer: %w", err))
		}
	}
	go func() {
		if err := jsonrpc.ReadLines(ctx, text.NewReader(in), handle); err != nil {
			stop(fmt.Errorf("cannot read the input: %w", err))
		}
		stop(io.EOF)
	}()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return false, err
	}
	return !refused, nil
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
