//go:build unix

package bash

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// fields expands words as arguments. If that fails, the shell is halted.
func (sh *shell) fields(words ...*syntax.Word) []string {
	if u := unsupportedGlob(words); u != nil {
		sh.refuse(u)
	}
	var out []string
	var batch []*syntax.Word
	flush := func() { out, batch = append(out, sh.libFields(batch...)...), nil }
	ifs := sh.ifs()
	oddIFS := strings.Trim(ifs, " \t\n") != ""
	for _, w := range words {
		s, plain := plainWord(w)
		if !plain && len(batch) == 0 {
			s, plain = sh.known(w.Parts, false)
		}
		switch {
		case plain && len(batch) == 0:
			out = append(out, s)
		case !sh.options["noglob"] && sh.holdsExtended(w):
			sh.refuse(extendedInVariable)
		case sh.mayDoubleSlashes(w):
			flush()
			for _, w := range sh.braces(w) {
				for _, field := range sh.split(w, ifs) {
					out = append(out, sh.glob(field)...)
				}
			}
		case slices.ContainsFunc(w.Parts, chooses), sh.options["nounset"] && hasList(w.Parts) && slices.ContainsFunc(w.Parts, splits),
			slices.ContainsFunc(w.Parts, splits) && (oddIFS || slices.ContainsFunc(w.Parts, emptyQuotes)):
			flush()
			batch = append(batch, sh.split(w, ifs)...)
		default:
			batch = append(batch, sh.tildes(w))
		}
	}
	if flush(); sh.halted() {
		return nil
	}
	return out
}

func (sh *shell) libFields(words ...*syntax.Word) (out []string) {
	if len(words) > 0 && !sh.halted() {
		cmd := call(cmdResume)
		for _, w := range words {
			cmd.Args = append(cmd.Args, sh.adapted(w))
		}
		if sh.halted() {
			return nil
		}
		sh.resume(cmd, func(_ context.Context, args []string) { out = slices.Clone(args) })
	}
	return out
}

// braces does brace expansion alone.
func (sh *shell) braces(w *syntax.Word) (words []*syntax.Word) {
	if w == nil || !unquotedMatch(w, openBrace()) {
		return []*syntax.Word{w}
	}
	w = word(slices.Clone(w.Parts)...)
	syntax.SplitBraces(w)
	for each, err := range expand.BracesSeq(nil, w) {
		if err != nil {
			sh.abandon("%v", err)
			return nil
		}
		words = append(words, each)
	}
	return words
}

// plainWord returns the text of a word that needs no expansion.
func plainWord(w *syntax.Word) (string, bool) {
	if len(w.Parts) != 1 {
		return "", false
	}
	if w.Lit() == "[" {
		return "[", true
	}
	return plainPart(w.Parts[0])
}

func plainPart(part syntax.WordPart) (string, bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		return part.Value, !strings.ContainsAny(part.Value, `\*?[{~`)
	case *syntax.SglQuoted:
		return part.Value, !part.Dollar
	}
	return "", false
}

// known returns the value of parts that are only text and variables with a plain
// value. The library gives the same, at many times the cost. Where the result would be
// split or globbed, variables count only inside double quotes.
func (sh *shell) known(parts []syntax.WordPart, unsplit bool) (s string, ok bool) {
	for _, part := range parts {
		var more string
		switch node := part.(type) {
		case *syntax.DblQuoted:
			more, ok = sh.known(node.Parts, true)
		case *syntax.ParamExp:
			if ok = unsplit && isPlainParam(node) && !slices.Contains(computed, node.Param.Value); ok {
				v := sh.vars.Get(node.Param.Value)
				more, ok = v.Str, v.IsSet() && isScalar(v)
			}
		default:
			more, ok = plainPart(part)
		}
		if s += more; !ok || len(s) > maxInput {
			return "", false
		}
	}
	return s, true
}

// computed are the variables whose value the library makes up, whatever is stored.
var computed = []string{"RANDOM", "SRANDOM", "PPID"}

// literal expands a word to one string, as the value of an assignment.
func (sh *shell) literal(w *syntax.Word) string {
	if w == nil {
		return ""
	}
	if s, ok := sh.known(w.Parts, true); ok {
		return s
	}
	if !sh.libAssign(&syntax.Assign{Name: &syntax.Lit{Value: hidden + "word"}, Value: w}) && sh.halted() {
		return ""
	}
	return sh.get(hidden + "word")
}

func (sh *shell) ifs() string {
	if v := sh.vars.Get("IFS"); v.IsSet() {
		return v.String()
	}
	return " \t\n"
}

var (
	openBrace     = text.LazyRegexp(`\{`)
	assignedTilde = text.LazyRegexp(`^[A-Za-z_]\w*=(.*:)?~`)
	dirTilde      = text.LazyRegexp(`^~[+-](/|$)`)
)

// tildes expands the tildes that the library leaves: `make PREFIX=~/x`, ~+ and ~-.
func (sh *shell) tildes(w *syntax.Word) *syntax.Word {
	lit, ok := w.Parts[0].(*syntax.Lit)
	if !ok || !strings.Contains(lit.Value, "~") {
		return w
	}
	var head, rest string
	switch {
	case dirTilde().MatchString(lit.Value):
		head, rest = sh.get(map[byte]string{'+': "PWD", '-': "OLDPWD"}[lit.Value[1]]), lit.Value[2:]
	case assignedTilde().MatchString(lit.Value):
		name, value, _ := strings.Cut(lit.Value, "=")
		head = name + "=" + sh.literal(word(&syntax.Lit{Value: value}))
	default:
		return w
	}
	return word(append([]syntax.WordPart{&syntax.SglQuoted{Value: head}, &syntax.Lit{Value: rest}}, w.Parts[1:]...)...)
}

// splits reports whether an unquoted part is subject to field splitting.
func splits(part syntax.WordPart) bool {
	switch part.(type) {
	case *syntax.ParamExp, *syntax.CmdSubst:
		return true
	}
	return false
}

func emptyQuotes(part syntax.WordPart) bool {
	s, whole := nodeText([]syntax.WordPart{part})
	return whole && s == ""
}

// chooses reports whether part is like ${a:+"$a"}. The library forgets the quotes
// inside.
func chooses(part syntax.WordPart) bool {
	pe, ok := part.(*syntax.ParamExp)
	if !ok || pe.Exp == nil || pe.Exp.Word == nil {
		return false
	}
	op := pe.Exp.Op.String()
	return strings.HasSuffix(op, "+") || strings.HasSuffix(op, "-")
}

// split does the field splitting of w where the library would get it wrong: it
// also drops the empty field between two separators, as in a,,b. The words that
// split returns are left to the library for quoted expansions and for globs.
func (sh *shell) split(w *syntax.Word, ifs string) []*syntax.Word {
	s := splitter{sh: sh, ifs: ifs}
	s.parts(w.Parts, false)
	s.end()
	return s.words
}

type splitter struct {
	sh         *shell
	ifs        string
	words      []*syntax.Word
	current    []syntax.WordPart
	afterBlank bool // the last field was ended by white space
}

func (s *splitter) parts(parts []syntax.WordPart, operand bool) {
	for i, part := range parts {
		lit, isLit := part.(*syntax.Lit)
		pe, _ := part.(*syntax.ParamExp)
		switch {
		case s.sh.halted():
		case chooses(part):
			s.choose(pe)
		case pe != nil && isList(pe) && !pe.Length:
			for i, elem := range s.sh.fields(word(&syntax.DblQuoted{Parts: []syntax.WordPart{pe}})) {
				if i > 0 {
					s.end()
				}
				s.text(elem, false)
			}
		case splits(part):
			s.text(s.sh.literal(word(part)), false)
		case isLit && operand && i == 0 && strings.HasPrefix(lit.Value, "~"):
			s.current = append(s.current, &syntax.SglQuoted{Value: s.sh.literal(word(lit))})
		case isLit && operand:
			s.text(lit.Value, true)
		case isArithmetic(part): // now, while a hook's result is still there for it
			s.text(s.sh.literal(word(part)), false)
		default:
			s.current = append(s.current, part)
		}
	}
}

func (s *splitter) choose(pe *syntax.ParamExp) {
	if s.sh.takesOperand(pe) {
		s.parts(cmp.Or(s.sh.prog.operands[pe], pe.Exp.Word).Parts, true)
	} else if strings.HasSuffix(pe.Exp.Op.String(), "-") {
		plain := *pe
		plain.Exp = nil
		s.parts([]syntax.WordPart{&plain}, false)
	}
}

// text adds the result of an expansion or, with source set, unquoted source text.
func (s *splitter) text(text string, source bool) {
	var run strings.Builder
	flush := func() {
		if run.Len() > 0 {
			s.current = append(s.current, &syntax.Lit{Value: run.String()})
			run.Reset()
		}
	}
	escaped := false
	for _, c := range characters(text) {
		if escaped || !strings.Contains(s.ifs, c) {
			if !source && strings.ContainsAny(c, `\{,}~=`) || !escaped && c == "{" {
				run.WriteByte('\\')
			}
			run.WriteString(c)
			escaped = source && !escaped && c == `\`
			continue
		}
		flush()
		blank, ended := isBlank(c), len(s.current) > 0
		if !blank && !ended && !s.afterBlank {
			s.current = append(s.current, &syntax.SglQuoted{})
		}
		s.end()
		s.afterBlank = blank && (ended || s.afterBlank)
	}
	flush()
}

func (s *splitter) end() {
	if len(s.current) > 0 {
		s.words, s.current = append(s.words, word(s.current...)), nil
	}
}

// characters cuts s into characters, and keeps bytes that are not UTF-8.
func characters(s string) []string { return strings.Split(s, "") }

func isBlank(c string) bool { return c == " " || c == "\t" || c == "\n" }

// isList reports whether pe is like $@ or ${a[@]}.
func isList(pe *syntax.ParamExp) bool {
	index, ok := pe.Index.(*syntax.Word)
	return pe.Param != nil && pe.Param.Value == "@" || ok && index.Lit() == "@"
}

func isArithmetic(part syntax.WordPart) bool {
	_, ok := part.(*syntax.ArithmExp)
	return ok
}
