package injection

import "strings"

// word reads up to the next blank or operator. It returns the word as the command will get it, and as it is written.
func (l *lexer) word() (cooked, raw string) {
	raw, l.cooked = l.rest, l.cooked[:0]
	for l.rest != "" && !l.seesOneOf(" \t\n;&|<>()") {
		l.unquoted()
	}
	return string(l.cooked), raw[:len(raw)-len(l.rest)]
}

// unquoted reads one part of a word.
func (l *lexer) unquoted() {
	switch {
	case l.sees("'"):
		l.quoted(l.inSingle)
	case l.sees(`"`):
		l.quoted(l.inDouble)
	case l.bash && l.sees("$'"): // to dash that is a $ and plain single quotes
		l.take(escape, 1)
		l.quoted(l.inDollar)
	case l.sees(`\`) && !l.sees("\\\n"):
		l.take(escape, 1)
		l.take(inert, 1)
	default:
		l.expandable(bare, "")
	}
}

// quoted reads a pair of quotes. read takes what is between them.
func (l *lexer) quoted(read func()) {
	opener := l.at
	l.take(quote, 1)
	if read(); l.rest != "" {
		l.marks = append(l.marks, mark{at: l.at, effect: closingQuote, token: l.rest[:1], opener: opener})
		l.take(quote, 1)
	}
}

func (l *lexer) inSingle() {
	for l.rest != "" {
		// The two usual ways to write a ' leave the quotes only to come back.
		if n := l.longest(`'\''`, `'"'"'`); n > 1 {
			l.take(escape, 2)
			l.take(single, 1)
			l.take(escape, n-3)
		} else if l.sees("'") {
			return
		} else {
			l.take(single, 1)
		}
	}
}

func (l *lexer) inDouble() {
	for l.rest != "" && !l.sees(`"`) {
		if l.sees(`\"`) {
			l.marks = append(l.marks, mark{at: l.at, effect: escapedQuote, token: `\`})
		}
		l.expandable(double, `"`)
	}
}

func (l *lexer) inDollar() {
	for l.rest != "" && !l.sees("'") {
		if l.sees(`\n`) {
			l.take(escape, 2)
			l.cooked = append(l.cooked, '\n')
			continue
		}
		if l.sees(`\`) {
			l.bashOnly = l.bashOnly || l.sees(`\'`)
			l.take(escape, 1)
		}
		l.take(inert, 1)
	}
}

// takeBackslash takes one that escapes $, `, another backslash or one of also, and reports whether there was one.
func (l *lexer) takeBackslash(also string) bool {
	escapes := len(l.rest) > 1 && l.sees(`\`) && strings.IndexByte("$`\\"+also, l.rest[1]) >= 0
	if escapes {
		l.take(escape, 1)
	}
	return escapes
}

// expandable reads one byte of data, one escape or one expansion. A backslash also escapes the bytes of escapable.
func (l *lexer) expandable(as role, escapable string) {
	switch {
	case l.sees("\\\n"):
		l.take(escape, 2)
	case l.takeBackslash(escapable), len(l.rest) == 1 && !l.sees("`"), !l.seesOneOf("$`"):
		l.take(as, 1)
	case l.sees("`"):
		l.mark(substitution, 1)
		l.nest(func() { l.backquotes(escapable) })
	case l.sees("$(("):
		l.mark(expansion, 3)
		l.nest(l.arithmetic)
	case l.sees("$("):
		l.mark(substitution, 2)
		l.nest(func() { l.list(true) })
	case l.sees("${"):
		l.mark(expansion, 2)
		l.nest(func() { l.parameter(as) })
	case l.sees("$[") && l.bash:
		l.mark(expansion, 2)
	case strings.IndexByte("@*#?-$!", l.rest[1]) >= 0:
		l.mark(expansion, 1)
		l.take(active, 1)
	case letters[l.rest[1]] != 0, l.sees("$_"), l.sees("$\\\n"): // the shell joins the lines first
		l.mark(expansion, 1)
	default:
		l.take(as, 1)
	}
}

// nest calls read for a construct that can nest, and enforces maxNesting.
func (l *lexer) nest(read func()) {
	if l.nesting == maxNesting {
		l.markAllOperators()
		return
	}
	l.cooked = append(l.cooked, '_') // which stands for the unknown result
	word := l.cooked
	l.cooked, l.nesting = nil, l.nesting+1
	read()
	l.cooked, l.nesting = word, l.nesting-1
}

// parameter reads past the } of a ${.
func (l *lexer) parameter(as role) {
	for l.rest != "" && !l.sees("}") {
		if as == bare || l.sees(`"`) {
			l.unquoted()
		} else {
			l.expandable(inert, `"}`)
		}
	}
	l.mark(expansion, 1)
}

// arithmetic reads past the )) of a ((. Quotes protect nothing in there.
func (l *lexer) arithmetic() {
	for depth := 0; l.rest != "" && (depth > 0 || !l.sees(")")); {
		switch l.rest[0] {
		case ';':
			l.mark(command, 1)
			continue
		case '(':
			depth++
		case ')':
			depth--
		}
		l.expandable(inert, "")
	}
	n := l.longest("))")
	if l.mark(group, n); n == 1 { // so it was a subshell within a substitution or another subshell
		l.list(true)
	}
}

// backquotes reads past the ` that ends `...`, whatever quotes are open. The shell
// removes one level of backslashes and then reads the text again.
func (l *lexer) backquotes(escapable string) {
	from := l.at
	for l.rest != "" && !l.sees("`") {
		l.takeBackslash(escapable)
		l.take(inert, 1)
	}
	l.queue(string(l.cooked), span{from, l.at})
	l.mark(substitution, 1)
}
