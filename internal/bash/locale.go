//go:build unix

package bash

import (
	"cmp"
	"io"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/lazyre"
)

// The library takes all text for UTF-8, and knows only ASCII letters. Where the
// locale would make bash answer otherwise, the script is refused.

var (
	letterClass    = lazyre.New(`\[:(alpha|alnum|upper|lower|print|graph):\]`)
	localeVariable = lazyre.New(`\b(LC_ALL|LC_CTYPE|LANG)=|\bunset\b.*\b(LC_ALL|LC_CTYPE|LANG)\b`)

	// unicodeClasses spells those classes for Go's regular expressions.
	unicodeClasses = strings.NewReplacer("[:alpha:]", `\pL`, "[:alnum:]", `\pL0-9`, "[:upper:]", `\p{Lu}`, "[:lower:]", `\p{Ll}`,
		"[:print:]", `\PC`, "[:graph:]", `\pL\pM\pN\pP\pS`)
)

func (sh *shell) locale() string { return cmp.Or(sh.get("LC_ALL"), sh.get("LC_CTYPE"), sh.get("LANG")) }

func (sh *shell) bytewise() bool {
	return sh.locale() == "C" || sh.locale() == "POSIX" || sh.locale() == "" && sh.run.hadLocale
}

func (sh *shell) unicodeLetters() bool { return sh.locale() != "" && !sh.bytewise() }

// checkLocale is for an operation on s that counts its characters, or sorts them into classes.
func (sh *shell) checkLocale(s string, counts, classifies bool) {
	switch {
	case !counts && !classifies, !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII }):
	case counts && sh.bytewise():
		sh.refuse(&Unsupported{"taking text that is not ASCII byte by byte in the C locale", "use wc -c, cut -b or tr, or " + useBash})
	case classifies && sh.unicodeLetters():
		sh.refuse(&Unsupported{"a pattern with a class such as [:alpha:] on text that is not ASCII", "use =~ or sed, or " + useBash})
	}
}

// patternGuard returns a hook that refuses pe if the library would get it wrong
// for the values at hand, or nil if it cannot.
func (p *program) patternGuard(pe *syntax.ParamExp) hook {
	pattern := patternOf(pe)
	classifies := unquotedMatch(pattern, letterClass())
	counts := p.setsLocale && (pe.Length && !isList(pe) || pe.Slice != nil && !isList(pe) || unquotedMatch(pattern, oneCharacter()) ||
		changesCase(pe))
	if pe.Param == nil || !classifies && !counts && (pattern == nil || !p.setsExtglob) {
		return nil
	}
	return func(sh *shell, _ io.Writer) {
		sh.checkLocale(sh.get(pe.Param.Value), counts, classifies)
		if sh.holdsExtended(pattern) {
			sh.refuse(extendedInVariable)
		}
	}
}

var oneCharacter = lazyre.New(`\?`)
