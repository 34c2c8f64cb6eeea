//go:build unix

package bash

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/lazyre"
)

// pattern expands a word as a pattern. Backslashes outside quotes stay.
func (sh *shell) pattern(w *syntax.Word) string {
	var b strings.Builder
	for _, part := range w.Parts {
		switch node := part.(type) {
		case *syntax.Lit:
			b.WriteString(node.Value)
		case *syntax.SglQuoted, *syntax.DblQuoted:
			b.WriteString(patternSpecial().ReplaceAllString(sh.literal(word(part)), `\$0`))
		default:
			b.WriteString(sh.literal(word(part)))
		}
	}
	return b.String()
}

var patternSpecial = lazyre.New(`[\\*?[()|]`)

// compilePattern puts a pattern's expression in frame, to match as much as it can.
// Unlike the library, it knows the letters of the locale. A malformed pattern gives nil.
func (sh *shell) compilePattern(pat, frame string, extended bool) *regexp.Regexp {
	var mode pattern.Mode
	if extended {
		mode = pattern.ExtendedOperators
	}
	expr, err := pattern.Regexp(pat, mode)
	if _, negated := errors.AsType[*pattern.NegExtGlobError](err); negated {
		sh.refuse(&Unsupported{"the extended pattern !(...) inside ${...}, or with a class on text that is not ASCII,", "use sed, or " + useBash})
	}
	if err != nil {
		return nil
	}
	if sh.unicodeLetters() {
		expr = unicodeClasses.Replace(expr)
	}
	re, err := regexp.Compile(fmt.Sprintf(frame, expr))
	if err != nil {
		return nil
	}
	re.Longest()
	return re
}

func (sh *shell) matches(s string, pat *syntax.Word) bool {
	if !isASCII(s) && unquotedMatch(pat, oneCharacter()) {
		sh.checkLocale(s)
	}
	if !isASCII(s) && unquotedMatch(pat, letterClass()) {
		re := sh.compilePattern(sh.pattern(pat), "^(?:%s)$", true)
		return re != nil && re.MatchString(s)
	}
	if sh.options["nocasematch"] {
		sh.libAssign(&syntax.Assign{Name: &syntax.Lit{Value: hidden + "pattern"}, Value: quoted(strings.ToLower(sh.pattern(pat)))})
		s, pat = strings.ToLower(s), word(param(hidden+"pattern"))
	} else if unquotedMatch(pat, escapeInBrackets()) {
		sh.setMended(sh.pattern(pat))
		pat = word(param(mended))
	} else if text, plain := plainWord(pat); plain {
		return s == text
	}
	return sh.libRun(&syntax.TestClause{X: &syntax.BinaryTest{Op: syntax.TsMatch, X: quoted(s), Y: pat}}) == 0
}

// trim is ${name#pattern}, and the same with ##, % and %%.
func (sh *shell) trim(e *syntax.Expansion, values []string) {
	frame := "^(?:%s)$"
	switch e.Op {
	case syntax.RemLargePrefix:
		frame = "^(?:%s)"
	case syntax.RemLargeSuffix:
		frame = "(?:%s)$"
	}
	re := sh.compilePattern(sh.pattern(e.Word), frame, sh.options["extglob"])
	for i := 0; i < len(values) && re != nil; i++ {
		if e.Op == syntax.RemSmallPrefix || e.Op == syntax.RemSmallSuffix {
			values[i] = cutShortest(values[i], re, e.Op == syntax.RemSmallSuffix)
		} else if at := re.FindStringIndex(values[i]); at != nil {
			values[i] = values[i][:at[0]] + values[i][at[1]:]
		}
	}
}

// cutShortest takes the shortest prefix or suffix that re matches off s.
func cutShortest(s string, re *regexp.Regexp, suffix bool) string {
	for n := range len(s) + 1 {
		at, cut, rest := n, s[:n], s[n:]
		if suffix {
			at = len(s) - n
			cut, rest = s[at:], s[:at]
		}
		if (at == len(s) || utf8.RuneStart(s[at])) && re.MatchString(cut) {
			return rest
		}
	}
	return s
}

func mayHoldAmpersand(part syntax.WordPart) bool {
	lit, ok := part.(*syntax.Lit)
	return splits(part) || ok && strings.Contains(lit.Value, "&")
}

var (
	escapeInBrackets   = lazyre.New(`\[.*\\.*\]`)
	protectReplacement = strings.NewReplacer(`\`, `\\`, `&`, `\&`)
	replacementSpecial = lazyre.New(`\\[\\&]|&`)
)

// replace is ${name/pattern/text}, where an unquoted & stands for the match.
func (sh *shell) replace(r *syntax.Replace, values []string) {
	pat, frame := sh.pattern(r.Orig), "%s"
	if lit, ok := r.Orig.Parts[0].(*syntax.Lit); ok && !r.All && strings.IndexAny(lit.Value, "#%") == 0 {
		pat, frame = pat[1:], map[byte]string{'#': "^(?:%s)", '%': "(?:%s)$"}[pat[0]]
	} else if pat == "" {
		return
	}
	var with string
	for _, part := range cmp.Or(r.With, word()).Parts {
		if s := sh.literal(word(part)); !sh.options["patsub_replacement"] || !mayHoldAmpersand(part) {
			with += protectReplacement.Replace(s)
		} else if lit, ok := part.(*syntax.Lit); ok {
			with += escapedCharacter().ReplaceAllStringFunc(lit.Value, func(s string) string { return protectReplacement.Replace(s[1:]) })
		} else {
			with += s
		}
	}
	re := sh.compilePattern(pat, frame, sh.options["extglob"])
	if re != nil && r.All && with != "" && sh.options["extglob"] && extendedPattern().MatchString(pat) && re.MatchString("") {
		sh.refuse(&Unsupported{"replacing every match of an extended pattern that also matches nothing", "use +(...) or @(...)"})
	}
	for i := 0; i < len(values) && re != nil; i++ {
		done, size := false, 0
		values[i] = re.ReplaceAllStringFunc(values[i], func(match string) string {
			if done || size > maxInput { // the library refuses the result
				return match
			}
			text := replacementSpecial().ReplaceAllStringFunc(with, func(s string) string {
				if s == "&" {
					return match
				}
				return s[1:]
			})
			done, size = !r.All, size+len(text)
			return text
		})
	}
}
