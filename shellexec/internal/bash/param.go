//go:build unix

package bash

import (
	"io"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash/format"
)

// A mend replaces a ${...} operator that the library gets wrong. A hook computes
// the result into a variable, and an expansion of that variable follows the hook.
type mend func(sh *shell, values []string)

const mended = hidden + "mended"

func (p *program) mendParam(pe *syntax.ParamExp) mend {
	switch pat := patternOf(pe); {
	case listsNames(pe): // the library makes an empty word of an empty list
		return func(*shell, []string) {}
	case pe.Exp == nil && pe.Repl == nil && pe.Slice == nil && pe.Index != nil && !pe.Length && !pe.Excl && isJoined(pe):
		return func(*shell, []string) {} // under set -u, it fails on an array that is not set
	case pe.Slice != nil && isNegated(pe.Slice.Length) && !isList(pe) && !isJoined(pe):
		return func(sh *shell, values []string) { sh.substring(pe.Slice, values) }
	case pe.Repl != nil && pe.Repl.Orig != nil && pe.Repl.With != nil &&
		(slices.ContainsFunc(pe.Repl.With.Parts, mayHoldAmpersand) || slices.Contains([]string{"#", "%", "*"}, pe.Repl.Orig.Lit())): // these match in a name that is not set
		return func(sh *shell, values []string) { sh.replace(pe.Repl, values) }
	case pe.Repl != nil && p.beyondLibrary(pat):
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
	case pat != nil && (pe.Exp.Op == syntax.RemSmallSuffix || p.beyondLibrary(pat)): // for %, the library stops at a newline
		return func(sh *shell, values []string) { sh.trim(pe.Exp, values) }
	}
	return nil
}

// beyondLibrary reports whether the library may get a pattern of ${...} wrong. It has
// no extended patterns there, knows only ASCII letters, and drops the backslashes of [\[\]].
func (p *program) beyondLibrary(pat *syntax.Word) bool {
	return unquotedMatch(pat, extendedPattern()) || unquotedMatch(pat, letterClass()) || unquotedMatch(pat, escapeInBrackets()) ||
		pat != nil && p.setsExtglob && slices.ContainsFunc(pat.Parts, splits)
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

var nameCharacter = text.LazyRegexp(`^\w`)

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
	if _, fixed := nodeText(operand.Parts); fixed || hasList(operand.Parts) {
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
