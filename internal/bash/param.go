//go:build unix

package bash

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/bash/format"
)

// A mend replaces a ${...} operator that the library gets wrong. A hook computes
// the result into a variable, and an expansion of that variable follows the hook.
type mend func(sh *shell, values []string)

const mended = hidden + "mended"

func mendParam(pe *syntax.ParamExp) mend {
	switch {
	case pe.Exp == nil:
	case pe.Exp.Op == syntax.OtherParamOps && pe.Exp.Word.Lit() == "Q": // bash always quotes
		return func(_ *shell, values []string) {
			for i, s := range values {
				if values[i] = singleQuoted(s); format.HasControl(s) {
					values[i] = format.Quote(s)
				}
			}
		}
	case pe.Exp.Op == syntax.RemSmallSuffix && pe.Exp.Word != nil: // the library stops at a newline
		return func(sh *shell, values []string) {
			expr, err := pattern.Regexp(sh.pattern(pe.Exp.Word), pattern.EntireString)
			if err != nil {
				return
			}
			if re, err := regexp.Compile(expr); err == nil {
				for i, s := range values {
					values[i] = cutShortestSuffix(s, re)
				}
			}
		}
	}
	return nil
}

func cutShortestSuffix(s string, re *regexp.Regexp) string {
	for i := len(s); i >= 0; i-- {
		if (i == len(s) || utf8.RuneStart(s[i])) && re.MatchString(s[i:]) {
			return s[:i]
		}
	}
	return s
}

func isJoined(pe *syntax.ParamExp) bool {
	index, ok := pe.Index.(*syntax.Word)
	return pe.Param.Value == "*" || ok && index.Lit() == "*"
}

func mendedValue(pe *syntax.ParamExp) *syntax.ParamExp {
	value := param(mended)
	if value.Index = word(&syntax.Lit{Value: "*"}); isList(pe) {
		value.Index = word(&syntax.Lit{Value: "@"})
	}
	return value
}

func (sh *shell) applyMend(pe *syntax.ParamExp, m mend) {
	base := *pe
	base.Exp = nil
	if pe.Param.Value == "*" {
		base.Param = &syntax.Lit{Value: "@"}
	} else if isJoined(pe) {
		base.Index = word(&syntax.Lit{Value: "@"})
	}
	values := slices.Clone(sh.fields(word(&syntax.DblQuoted{Parts: []syntax.WordPart{&base}})))
	if len(values) == 1 && values[0] == "" && !isList(&base) {
		base.Exp = &syntax.Expansion{Op: syntax.AlternateUnset, Word: quoted("1")}
		if sh.literal(word(&base)) == "" {
			values = nil // not set
		}
	}
	m(sh, values)
	if !sh.halted() {
		sh.libAssign(arrayAssign(mended, values))
	}
}

// pattern expands a word as a pattern.
func (sh *shell) pattern(w *syntax.Word) string {
	return sh.escapedText(w, func(s string) string { return pattern.QuoteMeta(s, 0) })
}

// escapedText expands a word, and passes its quoted parts through escape.
// Backslashes outside quotes stay.
func (sh *shell) escapedText(w *syntax.Word, escape func(string) string) string {
	var b strings.Builder
	for _, part := range w.Parts {
		switch node := part.(type) {
		case *syntax.Lit:
			b.WriteString(node.Value)
		case *syntax.SglQuoted, *syntax.DblQuoted:
			b.WriteString(escape(sh.literal(word(part))))
		default:
			b.WriteString(sh.literal(word(part)))
		}
	}
	return b.String()
}
