package injection

import "strings"

// word reads up to the next blank or operator.
func (l *lexer) word() word {
	l.cooked = l.cooked[:0]
	from := l.at
	for l.at < len(l.text) && strings.IndexByte(" \t\n;&|<>()", l.text[l.at]) < 0 {
		l.unquoted()
	}
	return word{string(l.cooked), span{from, l.at}}
}

// unquoted reads one part of a word.
func (l *lexer) unquoted() {
	switch {
	case l.sees("'"):
		l.singleQuotes()
	case l.sees(`"`):
		l.doubleQuotes()
	case l.bash && l.sees("$'"):
		l.dollarQuotes()
	case l.sees("\\\n"):
		l.take(escape, 2)
	case l.sees(`\`):
		l.take(escape, 1)
		l.take(inert, 1)
	default:
		l.expandable(bare, "$`\\")
	}
}

func (l *lexer) singleQuotes() {
	opener := l.at
	l.take(quote, 1)
	for l.at < len(l.text) {
		// The two usual ways to write a ' leave the quotes only to come back.
		switch {
		case l.text[l.at] != '\'':
			l.take(single, 1)
		case l.sees(`'\''`):
			l.take(escape, 2)
			l.take(single, 1)
			l.take(escape, 1)
		case l.sees(`'"'"'`):
			l.take(escape, 2)
			l.take(single, 1)
			l.take(escape, 2)
		default:
			l.closeQuote(opener)
			return
		}
	}
}

func (l *lexer) doubleQuotes() {
	opener := l.at
	l.take(quote, 1)
	for l.at < len(l.text) && !l.sees(`"`) {
		if l.sees(`\"`) {
			l.lexed.marks = append(l.lexed.marks, mark{at: l.start + l.at, kind: escapedQuote, token: `\`})
		}
		l.expandable(double, "$`\\\"")
	}
	l.closeQuote(opener)
}

// dollarQuotes reads $'...'. To dash that is a $ and plain single quotes.
func (l *lexer) dollarQuotes() {
	opener := l.at + 1
	l.take(escape, 1)
	l.take(quote, 1)
	for l.at < len(l.text) && !l.sees("'") {
		if l.sees(`\n`) {
			l.take(escape, 2)
			l.cooked = append(l.cooked, '\n')
			continue
		}
		if l.sees(`\`) {
			l.lexed.bashOnly = l.lexed.bashOnly || l.sees(`\'`)
			l.take(escape, 1)
		}
		l.take(inert, 1)
	}
	l.closeQuote(opener)
}

// expandable reads one byte of data, one escape or one expansion.
func (l *lexer) expandable(as role, escapable string) {
	switch rest := l.rest(); {
	case rest[0] == '`':
		l.backquotes(escapable)
	case len(rest) == 1:
		l.take(as, 1)
	case rest[0] == '$':
		l.dollar(as)
	case l.sees("\\\n"):
		l.take(escape, 2)
	case rest[0] == '\\' && strings.IndexByte(escapable, rest[1]) >= 0:
		l.take(escape, 1)
		l.take(as, 1)
	default:
		l.take(as, 1)
	}
}

func (l *lexer) dollar(as role) {
	switch next := l.text[l.at+1]; {
	case l.sees("$(("):
		l.mark(expansion, 3)
		l.nest(l.arithmetic)
	case next == '(':
		l.mark(substitution, 2)
		l.nest(func() { l.commands(true) })
	case next == '{':
		l.mark(expansion, 2)
		l.nest(func() { l.parameter(as) })
	case next == '[' && l.bash:
		l.mark(expansion, 2)
	case l.sees("$\\\n"):
		// The shell joins the lines first, so anything may follow the $.
		l.mark(expansion, 1)
	case strings.IndexByte("@*#?-$!", next) >= 0:
		l.mark(expansion, 1)
		l.take(active, 1)
	case letters[next] != 0 || next == '_':
		l.mark(expansion, 1)
	default:
		l.take(as, 1)
	}
}

// parameter reads past the } of a ${.
func (l *lexer) parameter(as role) {
	for l.at < len(l.text) {
		switch {
		case l.sees("}"):
			l.mark(expansion, 1)
			return
		case as == bare:
			l.unquoted()
		case l.sees(`"`):
			l.doubleQuotes()
		default:
			l.expandable(inert, "$`\\\"}")
		}
	}
}

// arithmetic reads past the )) of a ((. Quotes protect nothing in there.
func (l *lexer) arithmetic() {
	for depth := 0; l.at < len(l.text); {
		switch {
		case depth == 0 && l.sees("))"):
			l.mark(group, 2)
			return
		case depth == 0 && l.sees(")"):
			// So it was a subshell within a substitution or another subshell.
			l.mark(group, 1)
			l.commands(true)
			return
		case l.sees(";"):
			l.mark(command, 1)
			continue
		case l.sees("("):
			depth++
		case l.sees(")"):
			depth--
		}
		l.expandable(inert, "$`\\")
	}
}

// backquotes reads `...`, which ends at the next backquote whatever quotes are
// open. The shell removes one level of backslashes and then reads it again.
func (l *lexer) backquotes(escapable string) {
	l.mark(substitution, 1)
	word := l.cooked
	l.cooked = nil
	from := l.at
	for l.at < len(l.text) && !l.sees("`") {
		if rest := l.rest(); len(rest) > 1 && rest[0] == '\\' && strings.IndexByte(escapable, rest[1]) >= 0 {
			l.take(escape, 1)
		}
		l.take(inert, 1)
	}
	l.queue(string(l.cooked), span{from, l.at})
	l.cooked = word
	l.cooked = append(l.cooked, '_') // stands for the unknown result
	if l.at < len(l.text) {
		l.mark(substitution, 1)
	}
}
