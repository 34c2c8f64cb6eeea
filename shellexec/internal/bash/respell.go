package bash

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// maxReparsed bounds the bytes that one call of [Respell] parses, since each
// repair takes a new parse.
const maxReparsed = 8 << 20

// Respell writes a few things that bash takes and the parser rejects in a way that
// means the same to both. Run does so by itself. A caller that parses the script
// too, or calls [Check], must look at this text to see what will run.
// A script that parses comes back as it is.
func Respell(src string) string {
	for parsed := 0; parsed < maxReparsed; parsed += len(src) {
		_, err := parseKeepingReturns(src, "")
		if err == nil {
			break
		}
		repaired, ok := repair(src, err)
		if !ok {
			break
		}
		src = repaired
	}
	return src
}

var (
	arithmeticComplaint = text.LazyRegexp("arithmetic|ternary operator|must (be followed by|follow) (an expression|a name)|`\\[x\\]` must be followed|without matching `(\\$?\\(\\(|\\[)`")
	unclosedComplaint   = text.LazyRegexp("EOF without matching `[$<>]\\(`")
)

// repair mends the one place that the parser complained of.
func repair(src string, err error) (string, bool) {
	var at int
	if bad, ok := errors.AsType[syntax.ParseError](err); ok {
		at = int(bad.Pos.Offset())
	} else if bad, ok := errors.AsType[syntax.LangError](err); ok {
		at = int(bad.Pos.Offset())
	}
	switch {
	case at >= len(src):
	case unclosedComplaint().MatchString(err.Error()):
		return endDocument(src, at)
	case arithmeticComplaint().MatchString(err.Error()):
		if out, ok := quoteKey(src, at); ok {
			return out, true
		}
		if out, ok := markGlob(src, at); ok {
			return out, true
		}
		return partSubshells(src, at)
	}
	return "", false
}

var (
	// A key follows a name, or starts an element of m=([key]=value).
	subscripted = text.LazyRegexp(`^(?:\w\[(` + keyText + `)\]|[\s(]\[(` + keyText + `)\]\+?=)`)
	bracketed   = text.LazyRegexp(`^\[(?:\S*(\]\+?=)|[^\s$]*\])`)
	keyPiece    = text.LazyRegexp(keyPart)
)

const (
	keyPart = `"[^"\\\x60\n()]*"|'[^'\n]*'|(?:\$\{[^]["'\\\x60\n{}()]*\}|\$\w|[^]["'\\\x60\n$;])+`
	keyText = `(?:` + keyPart + `)+`
)

// quoteKey quotes the subscript around at, as in m[a.txt]. The parser reads every
// subscript as arithmetic, which bash does only once it knows the kind of array.
func quoteKey(src string, at int) (string, bool) {
	open := strings.LastIndexByte(src[:at+1], '[')
	if open < 1 {
		return "", false
	}
	m := subscripted().FindStringSubmatch(src[open-1:])
	if m == nil {
		return "", false
	}
	key := m[1] + m[2]
	end := open + 1 + len(key)
	quoted := keyPiece().ReplaceAllStringFunc(key, func(piece string) string {
		if piece[0] == '"' || piece[0] == '\'' {
			return piece
		}
		return `"` + piece + `"`
	})
	return src[:open+1] + quoted + src[end:], at <= end && quoted != key && key[0] != '~'
}

// markGlob puts empty quotes before a glob that starts an array's element, as in
// a=([0-9]*), where the parser expects [key]=.
func markGlob(src string, at int) (string, bool) {
	start := strings.LastIndexAny(src[:at], " \t\n(") + 1
	m := bracketed().FindStringSubmatch(src[start:])
	return src[:start] + `""` + src[start:], m != nil && m[1] == ""
}

// partSubshells puts a space in the (( around at, if its inner parenthesis closes
// alone, as in ((cd d && ls) | wc). That is how bash tells subshells from arithmetic.
func partSubshells(src string, at int) (string, bool) {
	open := strings.LastIndex(src[:min(at+len("$(("), len(src))], "((")
	if open < 0 {
		return "", false
	}
	depth := 0
	for _, token := range parenthesisOrQuote().FindAllStringIndex(src[open+1:], -1) {
		end := open + 1 + token[1]
		switch src[open+1+token[0]] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return src[:open+1] + " " + src[open+1:], at < end && !strings.HasPrefix(src[end:], ")")
			}
		}
	}
	return "", false
}

var (
	parenthesisOrQuote = text.LazyRegexp(`(?s)[()]|\\.|'[^']*'|"(?:\\.|[^"\\])*"`)
	documentStart      = text.LazyRegexp(`(?:^|[^<])<<(-?)[ \t]*['"\\]?(\w+)`)
)

// endDocument finds, in the substitution that opens at from, a here-document whose
// last line is END), and gives the parenthesis a line of its own. That moves the
// lines below, so a script that asks for their numbers is left alone.
func endDocument(src string, from int) (string, bool) {
	delimiter, indent := "", ""
	for line := range strings.Lines(src[from:]) {
		from += len(line)
		if delimiter == "" {
			if m := documentStart().FindStringSubmatch(line); m != nil {
				delimiter, indent = m[2], strings.Repeat("\t", len(m[1]))
			}
			continue
		}
		switch rest, ok := strings.CutPrefix(strings.TrimLeft(line, indent), delimiter); {
		case ok && rest == "\n":
			delimiter = ""
		case ok && strings.HasPrefix(strings.TrimLeft(rest, " "), ")"):
			at := from - len(rest)
			return src[:at] + "\n" + src[at:], !strings.Contains(src, "LINENO")
		}
	}
	return "", false
}
