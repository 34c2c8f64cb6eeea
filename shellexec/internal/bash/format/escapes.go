// Package format makes the output of bash's echo and printf, and quotes text and
// lays out commands as bash does.
package format

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A dialect is one of bash's three readings of backslash escapes.
type dialect int

const (
	inFormat   dialect = iota // \101, \" and no \c
	inArgument                // of %b: \101 and \0101
	inEcho                    // \0101 only
)

const (
	escapeLetters = `abeEfnrtv\`
	escapeValues  = "\a\b\x1b\x1b\f\n\r\t\v\\"
)

// escape writes the escape that s starts with, and returns its length. That is 0
// for \c, which ends all output.
func escape(b *strings.Builder, s string, d dialect) int {
	number := func(from, limit, base int) (value uint64, end int) {
		for end = from; end < min(len(s), from+limit); end++ {
			digit, err := strconv.ParseUint(s[end:end+1], base, 8)
			if err != nil {
				break
			}
			value = value*uint64(base) + digit
		}
		return value, end
	}
	if len(s) > 1 {
		switch c := s[1]; {
		case strings.IndexByte(escapeLetters, c) >= 0:
			b.WriteByte(escapeValues[strings.IndexByte(escapeLetters, c)])
			return 2
		case c == 'c' && d != inFormat:
			return 0
		case d == inFormat && (c == '"' || c == '\'' || c == '?'):
			b.WriteByte(c)
			return 2
		case c == '0' && d != inFormat:
			value, end := number(2, 3, 8)
			b.WriteByte(byte(value))
			return end
		case c >= '0' && c <= '7' && d != inEcho:
			value, end := number(1, 3, 8)
			b.WriteByte(byte(value))
			return end
		case c == 'x' || c == 'u' || c == 'U':
			if value, end := number(2, 2<<strings.IndexByte("xuU", c), 16); end > 2 && c == 'x' {
				b.WriteByte(byte(value))
				return end
			} else if end > 2 {
				b.WriteRune(rune(value))
				return end
			}
		}
	}
	b.WriteByte('\\')
	return 1
}

// unescape expands every escape in s, and reports whether \c cut it short.
func unescape(s string, d dialect) (string, bool) {
	var b strings.Builder
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return b.String() + s, false
		}
		b.WriteString(s[:i])
		n := escape(&b, s[i:], d)
		if n == 0 {
			return b.String(), true
		}
		s = s[i+n:]
	}
}

// Echo returns what echo prints for args.
func Echo(args []string) string {
	end, escapes := "\n", false
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		for _, letter := range args[0][1:] {
			if letter == 'n' {
				end = ""
			} else {
				escapes = letter == 'e'
			}
		}
		args = args[1:]
	}
	s := strings.Join(args, " ") + end
	if escapes {
		s, _ = unescape(s, inEcho)
	}
	return s
}

// HasControl reports whether s has a character that bash would only show as $'...'.
func HasControl(s string) bool {
	return !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl)
}

// Quote quotes s as printf %q does.
func Quote(s string) string {
	if s == "" {
		return "''"
	}
	var b strings.Builder
	if !HasControl(s) {
		for i, r := range s {
			if strings.ContainsRune(" '\"\\|&;()<>!{}*[?]^$`,", r) || i == 0 && r == '#' || r == '~' && (i == 0 || s[i-1] == ':' || s[i-1] == '=') {
				b.WriteByte('\\')
			}
			b.WriteRune(r)
		}
		return b.String()
	}
	for _, c := range strings.Split(s, "") {
		switch i := strings.LastIndex(escapeValues, c); {
		case i >= 0:
			b.WriteString(`\` + escapeLetters[i:i+1])
		case c == "'":
			b.WriteString(`\'`)
		case HasControl(c):
			for _, octet := range []byte(c) {
				fmt.Fprintf(&b, `\%03o`, octet)
			}
		default:
			b.WriteString(c)
		}
	}
	return "$'" + b.String() + "'"
}

var inDoubleQuotes = strings.NewReplacer(`"`, `\"`, `\`, `\\`, `$`, `\$`, "`", "\\`")

// DoubleQuote quotes s as declare -p does.
func DoubleQuote(s string) string {
	if HasControl(s) {
		return Quote(s)
	}
	return `"` + inDoubleQuotes.Replace(s) + `"`
}
