package argshape

import (
	"bytes"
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
