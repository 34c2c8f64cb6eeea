//go:build unix

package bash

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// arithmetic evaluates x. An error has been reported if ok is false.
func (sh *shell) arithmetic(x syntax.ArithmExpr) (n int, ok bool) {
	if n, ok := sh.knownNumber(x); ok {
		return n, true
	}
	if !sh.soundOperands(x) {
		return 0, false
	}
	if sh.options["nounset"] {
		sh.readUpdated(x)
	}
	store := &syntax.BinaryArithm{Op: syntax.Assgn, X: word(&syntax.Lit{Value: hidden + "number"}), Y: sh.pasted(x)}
	if sh.halted() || sh.libRun(&syntax.ArithmCmd{X: &syntax.BinaryArithm{Op: syntax.Comma, X: store, Y: quoted("1")}}) != 0 {
		return 0, false
	}
	n, err := strconv.Atoi(sh.get(hidden + "number"))
	return n, err == nil
}

// knownNumber evaluates x without running the library, if x changes nothing and each
// operand is [shell.known] to be a number.
func (sh *shell) knownNumber(x syntax.ArithmExpr) (n int, ok bool) {
	ok = !sh.halted()
	operands(x, false, func(w *syntax.Word, assigned bool) {
		if ok = ok && !assigned; ok {
			s, _ := sh.known(w.Parts, true)
			ok = s != "" && strings.Trim(s, "0123456789") == ""
		}
	})
	if !ok {
		return 0, false
	}
	n, err := expand.Arithm(&expand.Config{Env: sh.vars}, x)
	return n, err == nil
}

// checkSubscript ends the shell, as bash does, for a key given to an array that is
// not associative. It leaves a subscript that may have an effect to the library.
func (sh *shell) checkSubscript(name string, index syntax.ArithmExpr) {
	w, ok := index.(*syntax.Word)
	if !ok {
		return
	}
	key, ok := sh.known(w.Parts, true)
	if _, v := sh.lookup(name); !ok || v.Kind == expand.Associative || key == "@" || !strings.ContainsAny(key, "./:@ ") ||
		strings.Contains(key, "=") || strings.Contains(key, "++") || strings.Contains(key, "--") {
		return
	}
	if _, ok := sh.arithmetic(quoted(key)); !ok && !sh.halted() {
		sh.exit(1)
	}
}

// soundOperands reports a carriage return in an operand, as read from a file with
// CRLF line ends. The library takes it for a space.
func (sh *shell) soundOperands(x syntax.ArithmExpr) bool {
	sound := true
	operands(x, false, func(w *syntax.Word, _ bool) {
		value, _ := plainWord(w)
		if value += sh.held(w.Parts[0]); sound && strings.Contains(value, "\r") {
			sound = sh.fail(1, "%q: syntax error: invalid arithmetic operator", value) == 0
		}
	})
	return sound
}

// letClause expands every argument of let before it evaluates the first.
func (sh *shell) letClause(c *syntax.LetClause) int {
	expanded := &syntax.LetClause{}
	for _, x := range c.Exprs {
		if w, ok := x.(*syntax.Word); ok {
			if _, bare := bareName(w); !bare {
				x = quoted(sh.literal(w))
			}
		}
		expanded.Exprs = append(expanded.Exprs, sh.pasted(x))
	}
	if sh.halted() {
		return 1
	}
	return sh.libRun(expanded)
}

// readUpdated expands the names that x changes in place, as in n++, so that
// set -u applies to them too. It leaves those that x also sets.
func (sh *shell) readUpdated(x syntax.ArithmExpr) {
	set, plain := map[string]bool{}, map[*syntax.Word]bool{}
	for node := range syntax.Preorder(x) {
		if b, ok := node.(*syntax.BinaryArithm); ok && b.Op == syntax.Assgn {
			operands(b.X, true, func(w *syntax.Word, _ bool) { set[w.Lit()], plain[w] = true, true })
		}
	}
	operands(x, false, func(w *syntax.Word, assigned bool) {
		name := w.Lit()
		if pe, bare := bareName(w); bare && assigned && !plain[w] {
			if _, array := sh.lookup(pe.Param.Value); !array.IsSet() {
				name = pe.Param.Value
			}
		}
		if assigned && syntax.ValidName(name) && !set[name] && !sh.halted() {
			sh.literal(word(param(name)))
		}
	})
}

// operands calls visit for each word of x, and says whether it is assigned to.
func operands(x syntax.ArithmExpr, assigned bool, visit func(w *syntax.Word, assigned bool)) {
	switch x := x.(type) {
	case *syntax.Word:
		visit(x, assigned)
	case *syntax.ParenArithm:
		operands(x.X, false, visit)
	case *syntax.UnaryArithm:
		operands(x.X, x.Op == syntax.Inc || x.Op == syntax.Dec, visit)
	case *syntax.BinaryArithm:
		op := x.Op.String()
		operands(x.X, op[len(op)-1] == '=' && !slices.Contains([]string{"==", "!=", "<=", ">="}, op), visit)
		operands(x.Y, false, visit)
	}
}

// mendArithmetic turns each name that x reads into an expansion, so that set -u
// applies to it, and spells out what the library reads otherwise than bash.
func mendArithmetic(x syntax.ArithmExpr) {
	wrapShifts(x)
	operands(x, false, func(w *syntax.Word, assigned bool) {
		if name := w.Lit(); !assigned && syntax.ValidName(name) {
			w.Parts = []syntax.WordPart{param(name)}
		} else if strings.EqualFold(name, "0x") {
			w.Parts = quoted("0").Parts
		}
	})
}

// wrapShifts takes the count of each shift modulo 64, as the processor does for bash.
func wrapShifts(x syntax.ArithmExpr) {
	switch x := x.(type) {
	case *syntax.ParenArithm:
		wrapShifts(x.X)
	case *syntax.UnaryArithm:
		wrapShifts(x.X)
	case *syntax.BinaryArithm:
		wrapShifts(x.X)
		wrapShifts(x.Y)
		if x.Op == syntax.Shl || x.Op == syntax.Shr {
			x.Y = &syntax.ParenArithm{X: &syntax.BinaryArithm{Op: syntax.And, X: x.Y, Y: word(&syntax.Lit{Value: "63"})}}
		}
	}
}

// spacedIndex turns a subscript such as [a - b] into one word, since as a key it
// would lose its spaces.
func (p *program) spacedIndex(x syntax.ArithmExpr) syntax.ArithmExpr {
	if _, alone := x.(*syntax.Word); alone || x == nil || !strings.Contains(p.slice(x), " ") || strings.ContainsAny(p.slice(x), "[\r\n") {
		return x
	}
	joined, from := word(), x.Pos().Offset()
	between := func(to uint) { joined.Parts = append(joined.Parts, &syntax.SglQuoted{Value: p.src[from:to]}) }
	operands(x, false, func(w *syntax.Word, _ bool) {
		p.note(w)
		between(w.Pos().Offset())
		joined.Parts, from = append(joined.Parts, w.Parts...), w.End().Offset()
	})
	between(x.End().Offset())
	return joined
}

// bareName returns the name in a word that was written without a dollar.
func bareName(w *syntax.Word) (pe *syntax.ParamExp, ok bool) {
	pe, ok = w.Parts[0].(*syntax.ParamExp)
	return pe, ok && len(w.Parts) == 1 && !pe.Dollar.IsValid()
}

// needsPasting reports whether x has an expansion beside an operator. Bash pastes
// the text in and then parses, so with x=1+2, $x*3 is 7. The library makes it 9.
func needsPasting(x syntax.ArithmExpr) bool {
	if _, alone := x.(*syntax.Word); alone {
		return false
	}
	expands, indexes := false, false
	operands(x, false, func(w *syntax.Word, _ bool) {
		pe, bare := bareName(w)
		expands = expands || !bare && w.Lit() == ""
		indexes = indexes || bare && pe.Index != nil // a key would not survive being parsed again
	})
	return expands && !indexes
}

func (sh *shell) pasted(x syntax.ArithmExpr) syntax.ArithmExpr {
	if !needsPasting(x) {
		return x
	}
	return quoted(sh.arithmeticText(x, " "))
}

// arithmeticText expands x to text, with gap around its operators.
func (sh *shell) arithmeticText(x syntax.ArithmExpr, gap string) string {
	switch x := x.(type) {
	case *syntax.ParenArithm:
		return "(" + sh.arithmeticText(x.X, gap) + ")"
	case *syntax.UnaryArithm:
		if x.Post {
			return sh.arithmeticText(x.X, gap) + x.Op.String()
		}
		return x.Op.String() + gap + sh.arithmeticText(x.X, gap)
	case *syntax.BinaryArithm:
		return sh.arithmeticText(x.X, gap) + gap + x.Op.String() + gap + sh.arithmeticText(x.Y, gap)
	}
	w := x.(*syntax.Word)
	if pe, bare := bareName(w); bare {
		return pe.Param.Value
	}
	return sh.literal(w)
}
