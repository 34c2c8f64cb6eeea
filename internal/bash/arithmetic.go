//go:build unix

package bash

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"
)

// arithmetic evaluates x. An error has been reported if ok is false.
func (sh *shell) arithmetic(x syntax.ArithmExpr) (n int, ok bool) {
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

// spellNames turns each name that x reads into an expansion, so that set -u applies to it.
func spellNames(x syntax.ArithmExpr) {
	operands(x, false, func(w *syntax.Word, assigned bool) {
		if name := w.Lit(); !assigned && syntax.ValidName(name) {
			w.Parts = []syntax.WordPart{param(name)}
		}
	})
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
	return quoted(sh.arithmeticText(x))
}

func (sh *shell) arithmeticText(x syntax.ArithmExpr) string {
	switch x := x.(type) {
	case *syntax.ParenArithm:
		return "(" + sh.arithmeticText(x.X) + ")"
	case *syntax.UnaryArithm:
		if x.Post {
			return sh.arithmeticText(x.X) + x.Op.String()
		}
		return x.Op.String() + " " + sh.arithmeticText(x.X)
	case *syntax.BinaryArithm:
		return sh.arithmeticText(x.X) + " " + x.Op.String() + " " + sh.arithmeticText(x.Y)
	}
	w := x.(*syntax.Word)
	if pe, bare := bareName(w); bare {
		return pe.Param.Value
	}
	return sh.literal(w)
}
