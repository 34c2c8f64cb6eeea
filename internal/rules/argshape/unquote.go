package argshape

import (
	"bytes"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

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
