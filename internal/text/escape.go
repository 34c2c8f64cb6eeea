// Package text decodes files into text, and makes text from a model or a user safe to show on a terminal.
//
// For a terminal, characters that move the cursor, reorder what follows or leave no mark are written as Go
// escapes (\x1b, \u202e), and so are bytes that are not UTF-8. Backslashes stay as they are, so that commands
// and Windows paths read normally: the result is for people, and cannot be decoded back.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line returns s as one line: newlines and tabs are escaped too.
func Line(s string) string { return escape(s, "") }

// Block returns s with its newlines and tabs kept. A carriage return is escaped
// wherever it stands, since it lets later text overwrite earlier text.
func Block(s string) string { return escape(s, "\n\t") }

// JSON returns compact JSON text with the same value, in which each character
// that Line would escape is a JSON escape.
func JSON(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		if visible(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

func escape(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1, r == '\a', r == '\b', r == '\f', r == '\v': // few know these by name
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case visible(r) || strings.ContainsRune(keep, r):
			b.WriteString(s[:size])
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

// visible reports whether r leaves a mark or is a plain space. unicode.IsPrint
// rules out controls, format characters and the other spaces, but admits some
// letters, marks and symbols that are drawn as nothing.
func visible(r rune) bool {
	const brailleBlank = '\u2800'
	if r < utf8.RuneSelf {
		return unicode.IsPrint(r)
	}
	return unicode.IsPrint(r) && r != brailleBlank &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
