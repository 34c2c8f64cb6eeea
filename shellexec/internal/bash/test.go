//go:build unix

package bash

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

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
