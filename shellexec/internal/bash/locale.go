//go:build unix

package bash

import (
	"cmp"
	"io"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// The library takes all text for UTF-8. Where the locale would make bash count
// bytes instead, the script is refused.

var (
	letterClass    = text.LazyRegexp(`\[:(alpha|alnum|upper|lower|print|graph):\]`)
	localeVariable = text.LazyRegexp(`\b(LC_ALL|LC_CTYPE|LANG)=|\bunset\b.*\b(LC_ALL|LC_CTYPE|LANG)\b`)

	// unicodeClasses spells those classes for Go's regular expressions.
	unicodeClasses = strings.NewReplacer("[:alpha:]", `\pL`, "[:alnum:]", `\pL0-9`, "[:upper:]", `\p{Lu}`, "[:lower:]", `\p{Ll}`,
		"[:print:]", `\PC`, "[:graph:]", `\pL\pM\pN\pP\pS`)
)

func (sh *shell) locale() string { return cmp.Or(sh.get("LC_ALL"), sh.get("LC_CTYPE"), sh.get("LANG")) }

func (sh *shell) bytewise() bool {
	return sh.locale() == "C" || sh.locale() == "POSIX" || sh.locale() == "" && sh.run.hadLocale
}

func (sh *shell) unicodeLetters() bool { return sh.locale() != "" && !sh.bytewise() }

func mayChangeLocale(src string) bool {
	return (strings.Contains(src, "LC_") || strings.Contains(src, "LANG")) && localeVariable().MatchString(src)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

// checkLocale is for an operation that counts the characters of s.
func (sh *shell) checkLocale(s string) {
	if !isASCII(s) && sh.bytewise() {
		sh.refuse(&Unsupported{"taking text that is not ASCII byte by byte in the C locale", "use wc -c, cut -b or tr, or " + useBash})
	}
}

// localeGuard returns a hook that checks the value of pe, if pe counts characters
// and the program may change the locale. Otherwise it returns nil.
func (p *program) localeGuard(pe *syntax.ParamExp) hook {
	counts := (pe.Length || pe.Slice != nil) && !isList(pe) || changesCase(pe)
	if pe.Param == nil || !p.setsLocale || !counts && !unquotedMatch(patternOf(pe), oneCharacter()) {
		return nil
	}
	return func(sh *shell, _ io.Writer) { sh.checkLocale(sh.get(pe.Param.Value)) }
}

var oneCharacter = text.LazyRegexp(`\?`)
