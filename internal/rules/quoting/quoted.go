package quoting

import (
	"bytes"
	"strings"
)

var nul = Change{Truncates, "\x00"}

func inSingle(value []byte) Change {
	switch i := bytes.IndexAny(value, "'\x00"); {
	case i < 0:
		return Change{}
	case value[i] == 0:
		return nul
	}
	return Change{Quotes, "'"}
}

// inDouble checks text between double quotes, which any of closers would end.
func inDouble(value []byte, closers string) Change {
	for i, b := range value {
		switch b {
		case 0:
			return nul
		case '`':
			return Change{Runs, "`"}
		case '"', '\'':
			if k := strings.IndexByte(closers, b); k >= 0 {
				return Change{Quotes, closers[k : k+1]}
			}
		case '$':
			if change := dollar(value[i+1:]); change.Effect != Intact {
				return change
			}
		case '\\':
			// At the end it would escape the server's closing quote. Before \x01 it
			// upsets bash's count of its markers.
			if i+1 == len(value) || strings.IndexByte("$`\"\\\n\x01", value[i+1]) >= 0 {
				return Change{Escapes, `\`}
			}
		}
	}
	return Change{}
}

// markers are the bytes that bash uses to mark up words for itself.
const markers = "\x01\x7f"

// dollar checks a $ by the text that follows it.
func dollar(rest []byte) Change {
	// Bash's parser looks past markers for a bracket, and then reads on beyond
	// the server's closing quote.
	if after := bytes.TrimLeft(rest, markers); len(after) > 0 && strings.IndexByte("({[", after[0]) >= 0 {
		rest = after
	}
	switch {
	case len(rest) == 0:
		return Change{}
	case rest[0] == '(':
		return Change{Runs, "$("}
	case rest[0] == '{':
		return Change{Expands, "${"}
	case rest[0] == '[':
		return Change{Expands, "$["}
	case isNameByte(rest[0]) || strings.IndexByte("@*#?-$!", rest[0]) >= 0:
		return Change{Expands, "$"}
	}
	return Change{}
}

func isLetter(b byte) bool   { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
func isDigit(b byte) bool    { return '0' <= b && b <= '9' }
func isNameByte(b byte) bool { return isLetter(b) || isDigit(b) || b == '_' }
