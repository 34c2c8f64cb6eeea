package quoting

import "bytes"

// word checks an unquoted value that stands alone as an argument.
func word(value []byte) Change {
	switch {
	case len(value) == 0:
		return Change{Effect: Vanishes}
	case value[0] == '#':
		return Change{Comments, "#"}
	case value[0] == '~' || assignsTilde(value):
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

// longOperators are named whole in a Change.
var longOperators = []string{"&&", "||", "<(", ">("}

// restOfWord checks unquoted text that need not start its word. A blank counts
// only if nothing else does, since "a && b" is better explained by its operator.
func restOfWord(value []byte) Change {
	var blank Change
	for i, b := range value {
		change := unquotedSyntax[b]
		if b == '$' {
			change = dollar(value[i+1:])
		}
		switch change.Effect {
		case Intact:
		case Splits:
			if blank.Effect == Intact {
				blank = change
			}
		default:
			for _, operator := range longOperators {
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

// assignsTilde reports whether the word has the form of an assignment with a ~
// after its = or after a colon. Bash expands those in any argument.
func assignsTilde(value []byte) bool {
	name, assigned, ok := bytes.Cut(value, []byte("="))
	if !ok || !bytes.HasPrefix(assigned, []byte("~")) && !bytes.Contains(assigned, []byte(":~")) {
		return false
	}
	// Any other subscript is a glob, unless it holds a slash.
	name, _, _ = bytes.Cut(bytes.TrimSuffix(name, []byte("+")), []byte("["))
	for _, b := range name {
		if !isNameByte(b) {
			return false
		}
	}
	return len(name) > 0 && !isDigit(name[0])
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

// hasBraceSequence looks for {1..3}, {a..e} and {1..9..2}.
func hasBraceSequence(value []byte) bool {
	open := -1
	for i, b := range value {
		switch {
		case b == '{':
			open = i
		case b == '}' && open >= 0:
			if isSequence(value[open+1 : i]) {
				return true
			}
			open = -1
		}
	}
	return false
}

func isSequence(text []byte) bool {
	from, rest, _ := bytes.Cut(text, []byte(".."))
	to, step, hasStep := bytes.Cut(rest, []byte(".."))
	letters := len(from) == 1 && len(to) == 1 && isLetter(from[0]) && isLetter(to[0])
	return (letters || isInteger(from) && isInteger(to)) && (!hasStep || isInteger(step))
}

// isInteger follows strtol, which skips leading white space.
func isInteger(text []byte) bool {
	text = bytes.TrimLeft(text, "\v\f\r")
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	return len(text) > 0 && len(bytes.TrimLeft(text, "0123456789")) == 0
}
