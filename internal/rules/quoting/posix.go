package quoting

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// This file says what a POSIX shell and bash change in a value.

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
	case isLetter(rest[0]) || strings.IndexByte("0123456789_@*#?-$!", rest[0]) >= 0:
		return Change{Expands, "$"}
	}
	return Change{}
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }

// These patterns are for rare values. A cheaper test comes before each.
var (
	// An assignment with a ~ after its = or after a colon, which bash expands in any argument. Any
	// other subscript is a glob, unless it holds a slash.
	assignsTilde = text.LazyRegexp(`^[A-Za-z_]\w*(\[[^=]*|\+)?=((?s).*:)?~`)
	// The inside of {1..3}, {a..e} or {1..9..2}. strtol skips leading white space.
	sequence = text.LazyRegexp(`^(` + integer + `\.\.` + integer + `|[A-Za-z]\.\.[A-Za-z])(\.\.` + integer + `)?$`)
)

const integer = `[\v\f\r]*[-+]?\d+`

// word checks an unquoted value that stands alone as an argument.
func word(value []byte) Change {
	switch {
	case len(value) == 0:
		return Change{Effect: Vanishes}
	case value[0] == '#':
		return Change{Comments, "#"}
	case value[0] == '~' || bytes.IndexByte(value, '~') > 0 && assignsTilde().Match(value):
		return Change{Home, "~"}
	}
	return restOfWord(value)
}

// unquotedSyntax holds the bytes that are syntax anywhere in an unquoted word.
var unquotedSyntax = [256]Change{
	0: nul, ' ': {Splits, " "}, '\t': {Splits, "\t"},
	'\n': {Operates, "\n"}, ';': {Operates, ";"}, '&': {Operates, "&"}, '|': {Operates, "|"},
	'<': {Operates, "<"}, '>': {Operates, ">"}, '(': {Operates, "("}, ')': {Operates, ")"},
	'`': {Runs, "`"}, '"': {Quotes, `"`}, '\'': {Quotes, "'"}, '\\': {Escapes, `\`},
	'*': {Globs, "*"}, '?': {Globs, "?"},
}

// restOfWord checks unquoted text that need not start its word. A blank counts
// only if nothing else does, since "a && b" is better explained by its operator.
func restOfWord(value []byte) Change {
	var blank Change
	for i, b := range value {
		change := unquotedSyntax[b]
		if b == '$' {
			change = dollar(value[i+1:])
		}
		if change.Effect == Splits {
			blank = cmp.Or(blank, change)
		} else if change.Effect != Intact {
			for _, operator := range [...]string{"&&", "||", "<(", ">("} { // these are named whole
				if bytes.HasPrefix(value[i:], []byte(operator)) {
					change.Token = operator
				}
			}
			return change
		}
	}
	switch {
	case blank.Effect != Intact:
		return blank
	case hasBracketGlob(value):
		return Change{Globs, "["}
	case hasBraceList(value) || hasBraceSequence(value):
		return Change{Braces, "{"}
	}
	return Change{}
}

// hasBracketGlob looks for a [...] within one part of a path. A ] right after
// the [ or [! is a member of the set, not its end.
func hasBracketGlob(value []byte) bool {
	for part := range bytes.SplitSeq(value, []byte("/")) {
		_, set, _ := bytes.Cut(part, []byte("["))
		set = bytes.TrimPrefix(set, []byte("!"))
		if len(set) > 1 && bytes.IndexByte(set[1:], ']') >= 0 {
			return true
		}
	}
	return false
}

// hasBraceList looks for {a,b}. Bash passes over a } that comes before the first
// comma, so any comma after a { counts, if a } then closes its level.
func hasBraceList(value []byte) bool {
	_, rest, _ := bytes.Cut(value, []byte("{"))
	_, rest, _ = bytes.Cut(rest, []byte(","))
	depth := 0
	for _, b := range rest {
		switch b {
		case ',':
			depth = 0
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return true
			}
		}
	}
	return false
}

func hasBraceSequence(value []byte) bool {
	for part := range bytes.SplitAfterSeq(value[:bytes.LastIndexByte(value, '}')+1], []byte("}")) {
		open := bytes.LastIndexByte(part, '{')
		if open >= 0 && bytes.Contains(part, []byte("..")) && sequence().Match(part[open+1:len(part)-1]) {
			return true
		}
	}
	return false
}
