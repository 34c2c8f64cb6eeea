//go:build unix

package bash

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// compile returns an expression that matches as much as it can, with the letters of
// the locale in its classes, or nil if expr is malformed. A few are kept, for loops.
func (sh *shell) compile(expr string) *regexp.Regexp {
	const kept = 32
	if strings.Contains(expr, "[:") && sh.unicodeLetters() {
		expr = unicodeClasses.Replace(expr)
	}
	if re, ok := sh.compiled[expr]; ok {
		return re
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil
	}
	re.Longest()
	if len(sh.compiled)%kept == 0 {
		sh.compiled = map[string]*regexp.Regexp{}
	}
	sh.compiled[expr] = re
	return re
}

// matchRegexp is =~.
func (sh *shell) matchRegexp(s, source string) int {
	expr, u := translateRegexp(source)
	if u != nil {
		return sh.refuse(u)
	}
	if sh.options["nocasematch"] {
		expr = "(?i)" + expr
	}
	re := sh.compile("(?s)" + expr)
	if re == nil {
		return 2
	}
	groups := re.FindStringSubmatch(s)
	sh.libAssign(arrayAssign("BASH_REMATCH", groups))
	return boolStatus(groups != nil)
}

var escapedCharacter = text.LazyRegexp(`(?s)\\.`)

// regexpText expands the right of =~, where a backslash in the source only quotes.
// In brackets, quoted text needs no escape and gets none.
func (sh *shell) regexpText(w *syntax.Word) string {
	var b strings.Builder
	quote := func(s string) {
		if !strings.Contains(regexpToken().ReplaceAllString(b.String(), ""), "[") {
			s = regexp.QuoteMeta(s)
		}
		b.WriteString(s)
	}
	for _, part := range w.Parts {
		switch node := part.(type) {
		case *syntax.Lit:
			from := 0
			for _, at := range escapedCharacter().FindAllStringIndex(node.Value, -1) {
				b.WriteString(node.Value[from:at[0]])
				quote(node.Value[at[0]+1 : at[1]])
				from = at[1]
			}
			b.WriteString(node.Value[from:])
		case *syntax.SglQuoted, *syntax.DblQuoted:
			quote(sh.literal(word(part)))
		default:
			b.WriteString(sh.literal(word(part)))
		}
	}
	return b.String()
}

var regexpToken = text.LazyRegexp(`(?s)\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\{,\d+\}|\(\?`)

// translateRegexp turns an expression of the C library into one of Go.
func translateRegexp(expr string) (out string, u *Unsupported) {
	out = regexpToken().ReplaceAllStringFunc(expr, func(s string) string {
		switch c := s[1:]; {
		case s[0] == '[': // in brackets, a backslash is itself
			return strings.ReplaceAll(s, `\`, `\\`)
		case s == "(?": // an error to the C library, so it must be one to Go
			return "(*"
		case s[0] == '{':
			return "{0" + c
		case strings.ContainsAny(c, "123456789"):
			u = &Unsupported{"a back-reference in =~", "use grep -E, or " + useBash}
		case c == "<" || c == ">":
			return `\b`
		case !strings.ContainsAny(c, "wWsSbB"):
			return regexp.QuoteMeta(c)
		}
		return s
	})
	return out, u
}
