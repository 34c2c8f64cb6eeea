//go:build unix

package bash

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/bash/format"
	"github.com/sinkguard/sinkguard/internal/lazyre"
)

// A mend replaces a ${...} operator that the library gets wrong. A hook computes
// the result into a variable, and an expansion of that variable follows the hook.
type mend func(sh *shell, values []string)

const mended = hidden + "mended"

func mendParam(pe *syntax.ParamExp) mend {
	switch {
	case listsNames(pe): // the library makes an empty word of an empty list
		return func(*shell, []string) {}
	case pe.Exp == nil && pe.Repl == nil && pe.Slice == nil && pe.Index != nil && !pe.Length && !pe.Excl && isJoined(pe):
		return func(*shell, []string) {} // under set -u, it fails on an array that is not set
	case pe.Slice != nil && isNegated(pe.Slice.Length) && !isList(pe) && !isJoined(pe):
		return func(sh *shell, values []string) { sh.substring(pe.Slice, values) }
	case pe.Repl != nil && pe.Repl.Orig != nil && pe.Repl.With != nil &&
		(slices.ContainsFunc(pe.Repl.With.Parts, mayHoldAmpersand) || slices.Contains([]string{"#", "%", "*"}, pe.Repl.Orig.Lit())): // these match in a name that is not set
		return func(sh *shell, values []string) { sh.replace(pe.Repl, values) }
	case pe.Repl != nil && unquotedMatch(pe.Repl.Orig, escapeInBrackets()): // the library drops the backslash
		return func(sh *shell, values []string) { sh.replace(pe.Repl, values) }
	case pe.Exp == nil:
	case pe.Exp.Op == syntax.OtherParamOps && pe.Exp.Word.Lit() == "Q": // bash always quotes
		return func(_ *shell, values []string) {
			for i, s := range values {
				if values[i] = singleQuoted(s); format.HasControl(s) {
					values[i] = format.Quote(s)
				}
			}
		}
	case asksAttributes(pe): // the library lacks some
		return func(sh *shell, values []string) {
			name, _ := sh.lookup(pe.Param.Value)
			for i := range values {
				values[i] = sh.declaredWith(name)
			}
		}
	case pe.Exp.Op == syntax.RemSmallSuffix && pe.Exp.Word != nil: // the library stops at a newline
		return func(sh *shell, values []string) {
			if re := compilePattern(sh.pattern(pe.Exp.Word), "^(?:%s)$"); re != nil {
				for i, s := range values {
					values[i] = cutShortestSuffix(s, re)
				}
			}
		}
	}
	return nil
}

// listsNames reports whether pe is ${!array[@]} or ${!prefix@}.
func listsNames(pe *syntax.ParamExp) bool {
	return pe.Names == syntax.NamesPrefixWords || pe.Excl && pe.Index != nil && isList(pe) && pe.Exp == nil && pe.Repl == nil && pe.Slice == nil
}

func asksAttributes(pe *syntax.ParamExp) bool {
	return pe.Exp != nil && pe.Exp.Op == syntax.OtherParamOps && pe.Exp.Word.Lit() == "a" && !pe.Excl
}

func isNegated(x syntax.ArithmExpr) bool {
	unary, ok := x.(*syntax.UnaryArithm)
	return ok && unary.Op == syntax.Minus
}

// substring is ${name:from:-n}. An end before the start is an error, which the
// library passes over.
func (sh *shell) substring(s *syntax.Slice, values []string) {
	if len(values) == 0 {
		return
	}
	from, chars := 0, characters(values[0])
	if s.Offset != nil {
		from, _ = sh.arithmetic(s.Offset)
	}
	if from < 0 {
		from += len(chars)
	}
	length, _ := sh.arithmetic(s.Length)
	to := min(from+length, len(chars))
	if length < 0 {
		to = len(chars) + length
	}
	switch {
	case from < 0 || from > len(chars):
		values[0] = ""
	case to < from:
		sh.abandon("%d: substring expression < 0", length)
	default:
		values[0] = strings.Join(chars[from:to], "")
	}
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
	if value.Index = word(&syntax.Lit{Value: "*"}); isList(pe) || listsNames(pe) {
		value.Index = word(&syntax.Lit{Value: "@"})
	}
	return value
}

func (sh *shell) applyMend(pe *syntax.ParamExp, m mend) {
	if pe.Names == syntax.NamesPrefixWords {
		sh.setMended(slices.DeleteFunc(sh.variableNames(), func(name string) bool {
			return !strings.HasPrefix(name, pe.Param.Value) || !sh.vars.Get(name).IsSet()
		})...)
		return
	}
	if _, v := sh.lookup(pe.Param.Value); listsNames(pe) && !v.IsSet() {
		sh.setMended()
		return
	}
	base := *pe
	base.Exp, base.Repl, base.Slice = nil, nil, nil
	if pe.Param.Value == "*" {
		base.Param = &syntax.Lit{Value: "@"}
	} else if isJoined(pe) {
		base.Index = word(&syntax.Lit{Value: "@"})
	}
	values := slices.Clone(sh.fields(word(&syntax.DblQuoted{Parts: []syntax.WordPart{&base}})))
	if empty := len(values) == 1 && values[0] == ""; empty && listsNames(pe) {
		values = nil
	} else if empty && !isList(&base) {
		base.Exp = &syntax.Expansion{Op: syntax.AlternateUnset, Word: quoted("1")}
		if sh.literal(word(&base)) == "" && !asksAttributes(pe) {
			values = nil // not set
		}
	}
	m(sh, values)
	sh.setMended(values...)
}

func (sh *shell) setMended(values ...string) {
	if !sh.halted() {
		sh.libAssign(arrayAssign(mended, values))
	}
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
	re := compilePattern(pat, frame)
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

// compilePattern puts a pattern's expression in frame. A malformed pattern gives nil.
func compilePattern(pat, frame string) *regexp.Regexp {
	expr, err := pattern.Regexp(pat, 0)
	if err != nil {
		return nil
	}
	re, _ := regexp.Compile(fmt.Sprintf(frame, expr))
	return re
}

// tests reports whether pe is one of ${a-b}, ${a+b}, ${a=b} and ${a?b}, with or
// without a colon.
func tests(pe *syntax.ParamExp) bool {
	return pe.Exp != nil && strings.ContainsAny(pe.Exp.Op.String(), "-+=?")
}

// takesOperand reports whether such an expansion has a use for its word.
func (sh *shell) takesOperand(pe *syntax.ParamExp) bool {
	op, probe := pe.Exp.Op.String(), *pe
	probe.Exp = &syntax.Expansion{Op: syntax.AlternateUnset, Word: quoted("1")}
	if op[0] == ':' {
		probe.Exp.Op = syntax.AlternateUnsetOrNull
	}
	return (sh.literal(word(&probe)) != "") == strings.HasSuffix(op, "+")
}

// keepEscapes hands the library a pattern such as [\[\]] in a variable. Written
// out, it would lose its backslashes.
func (p *program) keepEscapes(pe *syntax.ParamExp) {
	if w := patternOf(pe); pe.Exp != nil && unquotedMatch(w, escapeInBrackets()) && unsupportedParam(pe) == nil {
		pe.Exp.Word = word(p.hook(func(sh *shell, _ io.Writer) { sh.setMended(sh.pattern(w)) }), param(mended))
	}
}

var nameCharacter = lazyre.New(`^\w`)

// deferOperand keeps the library from expanding the word in ${a:-word} when it is
// not used: it may run a command, or name a variable that is not set.
func (p *program) deferOperand(pe *syntax.ParamExp, inQuotes bool) {
	if !tests(pe) || pe.Exp.Word == nil {
		return
	}
	operand := pe.Exp.Word
	for i, part := range operand.Parts {
		if double, ok := part.(*syntax.DblQuoted); ok && inQuotes && len(double.Parts) > 0 && i+1 < len(operand.Parts) &&
			runsInto(double.Parts[len(double.Parts)-1], operand.Parts[i+1], nameCharacter()) {
			operand.Parts[i] = p.refusal(&Unsupported{`"${a:-"$x"y}", which reads $xy,`, `write "${a:-${x}y}"`})
		}
		if lit, ok := part.(*syntax.Lit); ok && inQuotes {
			lit.Value = escapedCharacter().ReplaceAllStringFunc(lit.Value, strings.NewReplacer(`\}`, "}").Replace)
		}
		if single, ok := part.(*syntax.SglQuoted); ok && inQuotes && !single.Dollar {
			operand.Parts[i] = &syntax.SglQuoted{Value: "'" + single.Value + "'"} // there, they do not quote
			if strings.ContainsAny(single.Value, "$`") {
				operand.Parts[i] = p.refusal(&Unsupported{`an expansion in single quotes inside "${...}"`, "assign the text to a variable first"})
			}
		}
	}
	if _, fixed := text(operand.Parts); fixed || hasList(operand.Parts) {
		return
	}
	p.operands[pe] = operand
	if inQuotes {
		operand = word(&syntax.DblQuoted{Parts: operand.Parts})
	}
	pe.Exp.Word = word(p.hook(func(sh *shell, _ io.Writer) {
		value := ""
		if sh.takesOperand(pe) {
			value = sh.literal(operand)
		}
		sh.setMended(value)
	}), param(mended))
}

func hasList(parts []syntax.WordPart) bool {
	return slices.ContainsFunc(parts, func(part syntax.WordPart) bool {
		if quotes, ok := part.(*syntax.DblQuoted); ok {
			return hasList(quotes.Parts)
		}
		pe, ok := part.(*syntax.ParamExp)
		return ok && isList(pe) && !pe.Length
	})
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
