//go:build unix

package bash

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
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

// conditional evaluates [[ ... ]] to a status. Unlike the library, it does not
// expand the right of && and || unless it has to.
func (sh *shell) conditional(x syntax.TestExpr) int {
	switch x := x.(type) {
	case *syntax.Word:
		return boolStatus(sh.literal(x) != "")
	case *syntax.ParenTest:
		return sh.conditional(x.X)
	case *syntax.UnaryTest:
		if x.Op == syntax.TsNot {
			return boolStatus(sh.conditional(x.X) != 0)
		}
		return boolStatus(sh.unaryTest(x.Op, sh.literal(x.X.(*syntax.Word))))
	}
	b := x.(*syntax.BinaryTest)
	if b.Op == syntax.AndTest || b.Op == syntax.OrTest {
		if regrouped := regroup(b); regrouped != b {
			return sh.conditional(regrouped)
		}
		status := sh.conditional(b.X)
		if (status == 0) == (b.Op == syntax.AndTest) && !sh.halted() {
			return sh.conditional(b.Y)
		}
		return status
	}
	left, right := sh.literal(b.X.(*syntax.Word)), b.Y.(*syntax.Word)
	if order, ok := orders[b.Op]; ok {
		value := sh.literal(right)
		m, okLeft := sh.arithmetic(quoted(left))
		n, okRight := sh.arithmetic(quoted(value))
		return boolStatus(okLeft && okRight && order[cmp.Compare(m, n)+1])
	}
	switch b.Op {
	case syntax.TsMatch, syntax.TsMatchShort, syntax.TsNoMatch:
		return boolStatus(sh.matches(left, right) == (b.Op != syntax.TsNoMatch))
	case syntax.TsReMatch:
		return sh.matchRegexp(left, right)
	}
	return sh.libRun(&syntax.TestClause{X: &syntax.BinaryTest{Op: b.Op, X: quoted(left), Y: quoted(sh.literal(right))}})
}

// regroup makes && bind tighter than ||, should the tree say a && (b || c) where
// no parentheses were written.
func regroup(b *syntax.BinaryTest) *syntax.BinaryTest {
	right, ok := b.Y.(*syntax.BinaryTest)
	if !ok || b.Op != syntax.AndTest {
		return b
	}
	if right = regroup(right); right.Op != syntax.OrTest {
		return b
	}
	return &syntax.BinaryTest{Op: syntax.OrTest, X: &syntax.BinaryTest{Op: syntax.AndTest, X: b.X, Y: right.X}, Y: right.Y}
}

func (sh *shell) matches(s string, pat *syntax.Word) bool {
	if sh.options["nocasematch"] {
		sh.libAssign(&syntax.Assign{Name: &syntax.Lit{Value: hidden + "pattern"}, Value: quoted(strings.ToLower(sh.pattern(pat)))})
		s, pat = strings.ToLower(s), word(param(hidden+"pattern"))
	} else if text, plain := plainWord(pat); plain {
		return s == text
	}
	return sh.libRun(&syntax.TestClause{X: &syntax.BinaryTest{Op: syntax.TsMatch, X: quoted(s), Y: pat}}) == 0
}

func (sh *shell) matchRegexp(s string, w *syntax.Word) int {
	source := sh.regexpText(w)
	expr, u := translateRegexp(source)
	if u != nil {
		return sh.refuse(u)
	}
	if sh.options["nocasematch"] {
		expr = "(?i)" + expr
	}
	re, err := regexp.Compile("(?s)" + expr)
	if err != nil {
		return 2
	}
	re.Longest()
	groups := re.FindStringSubmatch(s)
	sh.libAssign(arrayAssign("BASH_REMATCH", groups))
	return boolStatus(groups != nil)
}

var escapedCharacter = regexp.MustCompile(`(?s)\\.`)

// regexpText expands the right of =~, where a backslash in the source only quotes.
func (sh *shell) regexpText(w *syntax.Word) string {
	parts := make([]syntax.WordPart, len(w.Parts))
	for i, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			part = &syntax.Lit{Value: escapedCharacter.ReplaceAllStringFunc(lit.Value, func(s string) string { return regexp.QuoteMeta(s[1:]) })}
		}
		parts[i] = part
	}
	return sh.escapedText(word(parts...), regexp.QuoteMeta)
}

// translateRegexp turns the escapes of the C library's expressions into Go's.
func translateRegexp(expr string) (out string, u *Unsupported) {
	return escapedCharacter.ReplaceAllStringFunc(expr, func(s string) string {
		switch c := s[1:]; {
		case strings.Contains("123456789", c):
			u = &Unsupported{"a back-reference in =~", "use grep -E, or " + useBash}
		case c == "<" || c == ">":
			return `\b`
		case !strings.Contains("wWsSbB", c):
			return regexp.QuoteMeta(c)
		}
		return s
	}), u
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
		if arg = sh.abs(arg); strings.HasSuffix(arg, "/") && arg != "/" && !sh.unaryTest(syntax.TsDirect, arg+".") ||
			strings.Contains(arg+"/", "/../") {
			return false
		}
	}
	return sh.libRun(&syntax.TestClause{X: &syntax.UnaryTest{Op: op, X: quoted(arg)}}) == 0
}

// test is the builtin test, and [.
func (sh *shell) test(args []string) int {
	name, args := args[0], args[1:]
	if name == "[" {
		if len(args) == 0 || args[len(args)-1] != "]" {
			return sh.fail(2, "[: missing `]'")
		}
		args = args[:len(args)-1]
	}
	t := tester{sh: sh}
	holds := t.byCount(args)
	if t.err != nil {
		return sh.fail(2, "%s: %v", name, t.err)
	}
	return boolStatus(holds)
}

type tester struct {
	sh   *shell
	rest []string
	err  error
}

// byCount follows POSIX, where up to four arguments are read by their number.
func (t *tester) byCount(args []string) bool {
	n := len(args)
	switch {
	case n <= 1:
		return n == 1 && args[0] != ""
	case n == 3 && binaryTests[args[1]] != 0:
		return t.binary(args[0], args[1], args[2])
	case n == 3 && args[1] == "-a":
		return args[0] != "" && args[2] != ""
	case n == 3 && args[1] == "-o":
		return args[0] != "" || args[2] != ""
	case n <= 4 && args[0] == "!":
		return !t.byCount(args[1:])
	case n == 2 && unaryTests[args[0]] == 0:
		return t.failed(fmt.Errorf("%s: unary operator expected", args[0]))
	case n <= 4 && args[0] == "(" && args[n-1] == ")":
		return t.byCount(args[1 : n-1])
	case n == 3:
		return t.failed(fmt.Errorf("%s: binary operator expected", args[1]))
	}
	t.rest = args
	holds := t.or()
	if len(t.rest) > 0 {
		return t.failed(errors.New("too many arguments"))
	}
	return holds
}

func (t *tester) failed(err error) bool {
	t.err, t.rest = cmp.Or(t.err, err), nil
	return false
}

func (t *tester) take(arg string) bool {
	ok := len(t.rest) > 0 && t.rest[0] == arg
	if ok {
		t.rest = t.rest[1:]
	}
	return ok
}

func (t *tester) or() bool {
	holds := t.and()
	for t.take("-o") {
		holds = t.and() || holds
	}
	return holds
}

func (t *tester) and() bool {
	holds := t.term()
	for t.take("-a") {
		holds = t.term() && holds
	}
	return holds
}

func (t *tester) term() bool {
	switch a := t.rest; {
	case len(a) == 0:
		return t.failed(errors.New("argument expected"))
	case t.take("!"):
		return !t.term()
	case t.take("("):
		holds := t.or()
		return (t.take(")") || t.failed(errors.New("`)' expected"))) && holds
	case len(a) > 2 && binaryTests[a[1]] != 0:
		t.rest = a[3:]
		return t.binary(a[0], a[1], a[2])
	case len(a) > 1 && unaryTests[a[0]] != 0:
		t.rest = a[2:]
		return t.sh.unaryTest(unaryTests[a[0]], a[1])
	default:
		t.rest = a[1:]
		return a[0] != ""
	}
}

func (t *tester) binary(left, operator, right string) bool {
	op := binaryTests[operator]
	if order, ok := orders[op]; ok {
		return order[cmp.Compare(t.integer(left), t.integer(right))+1]
	}
	if op == syntax.TsMatch || op == syntax.TsMatchShort || op == syntax.TsNoMatch {
		return (left == right) == (op != syntax.TsNoMatch)
	}
	return t.sh.conditional(&syntax.BinaryTest{Op: op, X: quoted(left), Y: quoted(right)}) == 0
}

func (t *tester) integer(s string) int64 {
	n, err := strconv.ParseInt(strings.TrimRight(strings.TrimLeft(s, " \t\n"), " \t"), 10, 64)
	if err != nil {
		t.failed(fmt.Errorf("%s: integer expression expected", s))
	}
	return n
}
