//go:build unix

package bash

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// pattern expands a word as a pattern. Backslashes outside quotes stay.
func (sh *shell) pattern(w *syntax.Word) string {
	var b strings.Builder
	verbatim := func(part syntax.WordPart) {
		b.WriteString(patternSpecial().ReplaceAllString(sh.literal(word(part)), `\$0`))
	}
	for i, part := range w.Parts {
		switch node := part.(type) {
		case *syntax.Lit:
			rest := node.Value
			if home, _, _ := strings.Cut(rest, "/"); i == 0 && home == "~" && (rest != "~" || len(w.Parts) == 1) {
				verbatim(&syntax.Lit{Value: home})
				rest = rest[len(home):]
			}
			b.WriteString(rest)
		case *syntax.SglQuoted, *syntax.DblQuoted:
			verbatim(part)
		case *syntax.ExtGlob:
			b.WriteString(node.Op.String() + sh.patternList(node.Pattern.Value) + ")")
		default:
			b.WriteString(sh.literal(word(part)))
		}
	}
	return b.String()
}

// patternList expands the inside of @(...), which the parser keeps as text.
func (sh *shell) patternList(list string) string {
	if !strings.ContainsAny(list, "$`\"'") {
		return list
	}
	w, err := syntax.NewParser().Document(strings.NewReader("${x#" + list + "}"))
	if err == nil && len(w.Parts) == 1 {
		if pe, ok := w.Parts[0].(*syntax.ParamExp); ok && patternOf(pe) != nil && !strings.Contains(list, "$(") && !strings.Contains(list, "`") {
			return sh.pattern(patternOf(pe))
		}
	}
	sh.refuse(&Unsupported{"a command substitution inside an extended pattern", "assign it first"})
	return ""
}

var patternSpecial = text.LazyRegexp(`[\\*?[()|]`)

// patternRegexp puts a pattern's expression in frame. Unlike the library, it knows the
// letters of the locale. It gives nil for a malformed pattern, and for one with !(...).
func (sh *shell) patternRegexp(pat, frame string, extended bool) *regexp.Regexp {
	var mode pattern.Mode
	if extended {
		mode = pattern.ExtendedOperators
	}
	expr, err := pattern.Regexp(pat, mode)
	if err != nil {
		return nil
	}
	return sh.compile(fmt.Sprintf(frame, expr))
}

// paramRegexp is [shell.patternRegexp] for a pattern inside ${...}.
func (sh *shell) paramRegexp(pat, frame string) *regexp.Regexp {
	re := sh.patternRegexp(pat, frame, sh.options["extglob"])
	if re == nil && sh.options["extglob"] && strings.Contains(pat, "!(") {
		sh.refuse(&Unsupported{"the extended pattern !(...) inside ${...}", "use sed, or " + useBash})
	}
	return re
}

// matches is the test of case and of ==.
func (sh *shell) matches(s string, w *syntax.Word) bool {
	if text, plain := sh.known(w.Parts, false); plain && !sh.options["nocasematch"] {
		return s == text
	}
	pat := sh.pattern(w)
	if !isASCII(s) && unquotedMatch(w, oneCharacter()) {
		sh.checkLocale(s)
	}
	if sh.options["nocasematch"] {
		s, pat = strings.ToLower(s), strings.ToLower(pat)
	}
	if re := sh.patternRegexp(pat, "^(?:%s)$", true); re != nil {
		return re.MatchString(s)
	}
	sh.setMended(pat) // the library can do one !(...)
	return sh.libRun(&syntax.TestClause{X: &syntax.BinaryTest{Op: syntax.TsMatch, X: quoted(s), Y: word(param(mended))}}) == 0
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
	re := sh.paramRegexp(sh.pattern(e.Word), frame)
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
	escapeInBrackets   = text.LazyRegexp(`\[.*\\.*\]`)
	protectReplacement = strings.NewReplacer(`\`, `\\`, `&`, `\&`)
	replacementSpecial = text.LazyRegexp(`\\[\\&]|&`)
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
	re := sh.paramRegexp(pat, frame)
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
