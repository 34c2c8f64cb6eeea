package argshape

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const maxNameLen = 64

// Printable returns name as it may be shown in a message or a log: characters
// that do not print are escaped, and a long name is cut short with an ellipsis.
func Printable(name []byte) string {
	var b strings.Builder
	b.Grow(min(len(name), maxNameLen))
	for len(name) > 0 {
		if b.Len() >= maxNameLen {
			b.WriteString("…")
			break
		}
		r, size := utf8.DecodeRune(name)
		name = name[size:]
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Subject names the value at a path, or a key of it, for a message. The noun says
// which of them it is.
func Subject(path string, inKey bool) (subject, noun string) {
	switch {
	case inKey && path == "":
		return "an argument's name", "name"
	case inKey:
		return "a key in argument " + strconv.Quote(path), "key"
	}
	return "argument " + strconv.Quote(path), "value"
}

// Unquote returns the text of a well-formed JSON string. The result is part of
// quoted, or of *scratch if there are escapes to decode. It is not exact if the
// string holds half a surrogate pair, which becomes U+FFFD.
func Unquote(quoted []byte, scratch *[]byte) (text []byte, exact bool) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], true
	}
	if text, ok := appendUnescaped((*scratch)[:0], quoted[1:len(quoted)-1]); ok {
		*scratch = text
		return text, true
	}
	text, err := jsontext.AppendUnquote((*scratch)[:0], quoted)
	*scratch = text
	return text, err == nil
}

// Embedded yields, decoded, the strings with escapes in text that looks like a JSON list or object.
// The Python SDK parses such an argument for any parameter that is not a string. Its parser also
// takes NaN, so the text need not be valid. Each string is valid until the next.
func Embedded(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		text := bytes.TrimSpace(text)
		if len(text) == 0 || text[0] != '[' && text[0] != '{' || bytes.IndexByte(text, '\\') < 0 {
			return
		}
		var scratch []byte
		for i, start, escaped := 0, -1, false; i < len(text); i++ {
			switch {
			case text[i] == '\\':
				i, escaped = i+1, true
			case text[i] != '"':
			case start < 0:
				start, escaped = i, false
			case !escaped:
				start = -1
			default:
				decoded, _ := Unquote(text[start:i+1], &scratch)
				if start = -1; !yield(decoded) {
					return
				}
			}
		}
	}
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnescaped decodes the common case, valid UTF-8 with no \u escape, a run
// at a time. The library would check every byte again.
func appendUnescaped(dst, body []byte) ([]byte, bool) {
	for {
		i := bytes.IndexByte(body, '\\')
		if i < 0 {
			dst = append(dst, body...)
			return dst, utf8.Valid(dst)
		}
		if i+1 == len(body) || shortEscapes[body[i+1]] == 0 {
			return nil, false
		}
		dst = append(append(dst, body[:i]...), shortEscapes[body[i+1]])
		body = body[i+2:]
	}
}
