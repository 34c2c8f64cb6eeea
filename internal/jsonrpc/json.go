package jsonrpc

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// The functions in this file find and replace parts of a JSON text and leave
// every other byte alone. They follow brackets and quotes without validating,
// which lets them cross a long string at the speed of a byte search. They are
// exact on valid JSON and safe on anything.

// A member is one name and value of an object, both as written.
type member struct {
	name, value []byte
	at          int // offset of value in the object
}

// members visits each member of object, and reports whether object is exactly
// one well-bracketed object.
func members(object []byte, visit func(member)) bool {
	return items(object, '{', '}', func(i int) int {
		if object[i] != '"' {
			return -1
		}
		nameEnd := skipString(object, i)
		if nameEnd < 0 {
			return -1
		}
		colon := skipSpace(object, nameEnd)
		if colon == len(object) || object[colon] != ':' {
			return -1
		}
		at := skipSpace(object, colon+1)
		end := skipValue(object, at)
		if end >= 0 {
			visit(member{object[i:nameEnd], object[at:end], at})
		}
		return end
	})
}

// Members yields the decoded name and the value, as written, of each member of object.
func Members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		more := true
		members(object, func(m member) { more = more && yield(Text(m.name), m.value) })
	}
}

// Elements returns the elements of array as written, and whether array is
// exactly one well-bracketed array.
func Elements(array []byte) ([][]byte, bool) { return firstElements(array, len(array)) }

// firstElements is Elements, but fails at an element past the limit.
func firstElements(array []byte, limit int) (elements [][]byte, ok bool) {
	ok = items(array, '[', ']', func(i int) int {
		if len(elements) == limit {
			return -1
		}
		end := skipValue(array, i)
		if end >= 0 {
			elements = append(elements, array[i:end])
		}
		return end
	})
	return elements, ok
}

// Array joins elements into an array.
func Array(elements ...[]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// Get returns the value at path as written, or nil. Of duplicate names the last
// counts.
func Get(value []byte, path ...string) []byte {
	for _, name := range path {
		value = find(value, name).value
	}
	return value
}

// Set returns a copy of object in which name has value. Anything that is not an
// object counts as an empty one.
func Set(object []byte, name string, value []byte) []byte {
	if m := find(object, name); m.value != nil {
		return slices.Concat(object[:m.at], value, object[m.at+len(m.value):])
	}
	empty := true
	if !members(object, func(member) { empty = false }) || empty {
		return slices.Concat([]byte("{"), Quote(name), []byte(":"), value, []byte("}"))
	}
	return slices.Concat(object[:len(object)-1], []byte(","), Quote(name), []byte(":"), value, []byte("}"))
}

// SetPath is Set for the value at path, which may not be empty. Objects that are
// missing on the way are made.
func SetPath(object, value []byte, path ...string) []byte {
	if len(path) > 1 {
		value = SetPath(Get(object, path[0]), value, path[1:]...)
	}
	return Set(object, path[0], value)
}

// Delete returns object without its members called name. Each goes with the comma
// before it, or the one after it if it is the first.
func Delete(object []byte, name string) []byte {
	kept, from, first := []byte("{"), 1, true
	if !members(object, func(m member) {
		end := m.at + len(m.value)
		if piece := object[from:end]; string(unquote(m.name)) != name {
			if first && from > 1 {
				_, piece, _ = bytes.Cut(piece, []byte(","))
			}
			kept, first = append(kept, piece...), false
		}
		from = end
	}) {
		return object
	}
	return append(kept, object[from:]...)
}

// Quote returns s as a JSON string.
func Quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 becomes U+FFFD
	return quoted
}

// Text returns the decoded string that value holds, or "" for any other value.
func Text(value []byte) string { return string(unquote(value)) }

// IsObject reports whether value is an object.
func IsObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }

func isString(value []byte) bool { return len(value) > 1 && value[0] == '"' }

func unquote(value []byte) []byte {
	if !isString(value) {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // a lone surrogate becomes U+FFFD
	return text
}

func find(object []byte, name string) (found member) {
	members(object, func(m member) {
		if string(unquote(m.name)) == name {
			found = m
		}
	})
	return found
}

// items walks a comma-separated list between two brackets. item is given the
// offset of an item and returns the offset past it, or -1.
func items(b []byte, opening, closing byte, item func(int) int) bool {
	if len(b) < 2 || b[0] != opening {
		return false
	}
	i := skipSpace(b, 1)
	if i < len(b) && b[i] == closing {
		return i == len(b)-1
	}
	for i < len(b) {
		if i = item(i); i < 0 {
			return false
		}
		if i = skipSpace(b, i); i == len(b) || b[i] != ',' {
			return i == len(b)-1 && b[i] == closing
		}
		i = skipSpace(b, i+1)
	}
	return false
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func skipSpace(b []byte, i int) int {
	for i < len(b) && isSpace(b[i]) {
		i++
	}
	return i
}

// skipValue returns the offset past the value that starts at b[i], or -1.
func skipValue(b []byte, i int) int {
	if i == len(b) {
		return -1
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{', '[':
		return skipBrackets(b, i)
	case ',', '}', ']':
		return -1
	}
	for i < len(b) && !isSpace(b[i]) && b[i] != ',' && b[i] != '}' && b[i] != ']' {
		i++
	}
	return i
}

func skipBrackets(b []byte, i int) int {
	for depth := 0; i >= 0 && i < len(b); {
		switch b[i] {
		case '"':
			i = skipString(b, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		i++
	}
	return -1
}

func skipString(b []byte, i int) int {
	for {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += 1 + n
		backslashes := 0
		for b[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}
