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

// An item is an element of an array or a member of an object.
type item struct {
	name  []byte // decoded
	value []byte // as written
	at    int    // the offset of value
}

// walk visits each item of an object or an array, whichever brackets names. It
// reports whether b is exactly one of those, and well bracketed.
func walk(b []byte, brackets string, visit func(item)) bool {
	has := func(i int, c byte) bool { return i < len(b) && b[i] == c }
	if !has(0, brackets[0]) {
		return false
	}
	i := skipSpace(b, 1)
	for more := !has(i, brackets[1]); more; {
		var name []byte
		end := skipValue(b, i)
		if end >= 0 && brackets == "{}" {
			colon := skipSpace(b, end)
			if !has(i, '"') || !has(colon, ':') {
				return false
			}
			name, i = unquote(b[i:end]), skipSpace(b, colon+1)
			end = skipValue(b, i)
		}
		if end < 0 {
			return false
		}
		visit(item{name, b[i:end], i})
		i = skipSpace(b, end)
		if more = has(i, ','); more {
			i = skipSpace(b, i+1)
		}
	}
	return has(i, brackets[1]) && i == len(b)-1
}

// Members yields the decoded name and the value, as written, of each member of object.
func Members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		more := true
		walk(object, "{}", func(m item) { more = more && yield(string(m.name), m.value) })
	}
}

// Elements returns the elements of array as written, and whether array is
// exactly one well-bracketed array.
func Elements(array []byte) (elements [][]byte, ok bool) {
	ok = walk(array, "[]", func(e item) { elements = append(elements, e.value) })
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
	if !walk(object, "{}", func(item) { empty = false }) || empty {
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
	if !walk(object, "{}", func(m item) {
		end := m.at + len(m.value)
		if piece := object[from:end]; string(m.name) != name {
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

func find(object []byte, name string) (found item) {
	walk(object, "{}", func(m item) {
		if string(m.name) == name {
			found = m
		}
	})
	return found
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
	start := i
	for depth := 0; i >= 0 && i < len(b); {
		switch c := b[i]; {
		case c == '"':
			i = skipString(b, i)
		case c == '{' || c == '[':
			i, depth = i+1, depth+1
		case c == '}' || c == ']':
			i, depth = i+1, depth-1
		case depth > 0:
			i++
		default: // a number or a literal
			for i < len(b) && !isSpace(b[i]) && b[i] != ',' && b[i] != '}' && b[i] != ']' {
				i++
			}
		}
		if depth == 0 && i > start {
			return i
		} else if depth <= 0 {
			break
		}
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
