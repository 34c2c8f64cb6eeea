//go:build unix

package bash

import (
	"cmp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	unaryTests  = map[string]syntax.UnTestOperator{"-a": syntax.TsExists, "-h": syntax.TsSmbLink}
	binaryTests = map[string]syntax.BinTestOperator{}

	// orders tells, for each comparison of numbers, whether it holds for less,
	// equal and greater.
	orders = map[syntax.BinTestOperator][3]bool{
		syntax.TsEql: {1: true}, syntax.TsNeq: {0: true, 2: true},
		syntax.TsLss: {0: true}, syntax.TsLeq: {0: true, 1: true},
		syntax.TsGtr: {2: true}, syntax.TsGeq: {1: true, 2: true},
	}
)

func init() {
	for _, op := range []syntax.UnTestOperator{
		syntax.TsExists, syntax.TsRegFile, syntax.TsDirect, syntax.TsCharSp, syntax.TsBlckSp, syntax.TsNmPipe,
		syntax.TsSocket, syntax.TsSmbLink, syntax.TsSticky, syntax.TsGIDSet, syntax.TsUIDSet, syntax.TsGrpOwn,
		syntax.TsUsrOwn, syntax.TsModif, syntax.TsRead, syntax.TsWrite, syntax.TsExec, syntax.TsNoEmpty,
		syntax.TsFdTerm, syntax.TsEmpStr, syntax.TsNempStr, syntax.TsOptSet, syntax.TsVarSet, syntax.TsRefVar,
	} {
		unaryTests[op.String()] = op
	}
	for _, op := range []syntax.BinTestOperator{
		syntax.TsNewer, syntax.TsOlder, syntax.TsDevIno, syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq,
		syntax.TsLss, syntax.TsGtr, syntax.TsMatchShort, syntax.TsMatch, syntax.TsNoMatch, syntax.TsBefore, syntax.TsAfter,
	} {
		binaryTests[op.String()] = op
	}
}

// A term of [[ ... ]] is a test, with what is written before it.
type term struct {
	test    syntax.TestExpr
	negated bool
	afterOr bool
}

// terms lists the terms of x as they were written. The parser lets ! and &&
// reach to the end of the expression, which bash does not.
func terms(list []term, x syntax.TestExpr, t term) []term {
	if not, ok := x.(*syntax.UnaryTest); ok && not.Op == syntax.TsNot {
		t.negated = !t.negated
		return terms(list, not.X, t)
	}
	if b, ok := x.(*syntax.BinaryTest); ok && (b.Op == syntax.AndTest || b.Op == syntax.OrTest) {
		return terms(terms(list, b.X, t), b.Y, term{afterOr: b.Op == syntax.OrTest})
	}
	t.test = x
	return append(list, t)
}

// conditional evaluates [[ ... ]] to a status, and expands only what it has to.
func (sh *shell) conditional(x syntax.TestExpr) (status int) {
	for _, t := range terms(nil, x, term{}) {
		if t.afterOr && status == 0 || sh.halted() {
			break
		}
		if t.afterOr || status == 0 {
			if status = sh.primary(t); t.negated {
				status = boolStatus(status != 0)
			}
		}
	}
	return status
}

func (sh *shell) primary(t term) int {
	unary := func(op syntax.UnTestOperator, w *syntax.Word) int {
		arg := sh.literal(w)
		sh.traceTest(t.negated, op.String(), arg)
		if name, key, ok := strings.Cut(arg, "["); ok && op == syntax.TsVarSet && len(w.Parts) > 1 && sh.keyLog(name) != nil {
			_, array := sh.lookup(name) // the key of m[$key] is not expanded twice
			_, set := array.Map[strings.TrimSuffix(key, "]")]
			return boolStatus(set)
		}
		return boolStatus(sh.unaryTest(op, arg))
	}
	switch x := t.test.(type) {
	case *syntax.Word:
		return unary(syntax.TsNempStr, x)
	case *syntax.ParenTest:
		return sh.conditional(x.X)
	case *syntax.UnaryTest:
		return unary(x.Op, x.X.(*syntax.Word))
	}
	b := t.test.(*syntax.BinaryTest)
	left, right := sh.literal(b.X.(*syntax.Word)), b.Y.(*syntax.Word)
	switch b.Op {
	case syntax.TsMatch, syntax.TsMatchShort, syntax.TsNoMatch:
		if sh.options["xtrace"] {
			var shown string
			shown, right = sh.shownPattern(right)
			sh.traceTest(t.negated, left, b.Op.String(), shown)
		}
		return boolStatus(sh.matches(left, right) == (b.Op != syntax.TsNoMatch))
	case syntax.TsReMatch:
		expr := sh.regexpText(right)
		sh.traceTest(t.negated, left, b.Op.String(), expr)
		return sh.matchRegexp(left, expr)
	}
	value := sh.literal(right)
	sh.traceTest(t.negated, left, b.Op.String(), value)
	if order, ok := orders[b.Op]; ok {
		m, okLeft := sh.arithmetic(quoted(left))
		n, okRight := sh.arithmetic(quoted(value))
		return boolStatus(okLeft && okRight && order[cmp.Compare(m, n)+1])
	}
	return sh.libRun(&syntax.TestClause{X: &syntax.BinaryTest{Op: b.Op, X: quoted(left), Y: quoted(value)}})
}

func (sh *shell) unaryTest(op syntax.UnTestOperator, arg string) bool {
	switch op {
	case syntax.TsEmpStr, syntax.TsNempStr:
		return (arg == "") == (op == syntax.TsEmpStr)
	case syntax.TsOptSet:
		return sh.options[arg]
	case syntax.TsVarSet:
		pe := param(arg)
		if as := sh.reference(arg); as != nil {
			if pe.Param, pe.Index = as.Name, as.Index; strings.HasSuffix(arg, "[@]") {
				pe.Index = word(&syntax.Lit{Value: "@"})
			}
		}
		pe.Exp = &syntax.Expansion{Op: syntax.AlternateUnset, Word: quoted("1")}
		return sh.literal(word(pe)) != ""
	case syntax.TsRefVar, syntax.TsFdTerm:
	default:
		// The library cleans a path, which would make a file of "file/".
		if strings.HasSuffix(arg, "/") || strings.HasSuffix(arg, "/.") {
			if op == syntax.TsSmbLink || !sh.unaryTest(syntax.TsDirect, strings.TrimSuffix(sh.abs(arg), "/")) && sh.abs(arg) != "/" {
				return false
			}
		}
		if arg = sh.abs(arg); strings.Contains(arg+"/", "/../") {
			return false
		}
	}
	return sh.libRun(&syntax.TestClause{X: &syntax.UnaryTest{Op: op, X: quoted(arg)}}) == 0
}
