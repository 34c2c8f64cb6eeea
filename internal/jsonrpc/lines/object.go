package lines

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Object reads line as one JSON object, and returns the members it has among
// keys. Their values are the line's own bytes, in which only syntax is checked.
//
// It is an error for one of keys to be repeated or spelled in another case,
// since JSON readers disagree on which member counts. Other members are ignored.
// No error repeats text from the line.
func Object(line []byte, keys ...string) (map[string]jsontext.Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(line),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, errors.New("the line is not a JSON object")
	}
	members := make(map[string]jsontext.Value, len(keys))
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, syntaxError(err)
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return nil, syntaxError(err)
		}
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, name) })
		switch {
		case i < 0:
		case name != keys[i]:
			return nil, fmt.Errorf("the key %q is spelled in another case", keys[i])
		case members[name] != nil:
			return nil, fmt.Errorf("the key %q appears twice", name)
		default:
			end := int(dec.InputOffset())
			members[name] = line[end-len(value) : end]
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return nil, syntaxError(err)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON object")
	}
	return members, nil
}

func syntaxError(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the line is not valid JSON at byte %d", syntax.ByteOffset+1)
	}
	return errors.New("the line ends inside the JSON object")
}
