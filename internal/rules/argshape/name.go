package argshape

import (
	"strconv"
	"strings"
	"unicode/utf8"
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
