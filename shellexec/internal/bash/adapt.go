//go:build unix

package bash

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// adapted returns w as the library must be given it. A [mend] is chosen by the
// text of an expansion; this is for what only the variables at hand can tell.
func (sh *shell) adapted(w *syntax.Word) *syntax.Word {
	if w != nil {
		if parts, changed := sh.adaptedParts(w.Parts); changed {
			return word(parts...)
		}
	}
	return w
}

func (sh *shell) adaptedParts(parts []syntax.WordPart) (_ []syntax.WordPart, changed bool) {
	for i, part := range parts {
		switch node := part.(type) {
		case *syntax.DblQuoted:
			if inner, changed := sh.adaptedParts(node.Parts); changed {
				part = &syntax.DblQuoted{Parts: inner}
			}
		case *syntax.ArithmExp:
			if !sh.soundOperands(node.X) {
				sh.flow, sh.status = flowAbandon, 1
			}
		case *syntax.ParamExp:
			if node.Param != nil {
				part = sh.adaptedParam(node)
			}
		}
		if part != parts[i] {
			if !changed {
				parts, changed = slices.Clone(parts), true
			}
			parts[i] = part
		}
	}
	return parts, changed
}

func (sh *shell) adaptedParam(pe *syntax.ParamExp) *syntax.ParamExp {
	if pe.Index == nil && pe.Slice == nil && pe.Exp == nil && !pe.Excl {
		return pe
	}
	out, list := *pe, isList(pe) || isJoined(pe)
	name, v := sh.lookup(pe.Param.Value)
	sh.checkSubscript(name, pe.Index)
	if pe.Excl && pe.Index == nil && pe.Names == 0 && (strings.HasSuffix(v.Str, "[@]") || strings.HasSuffix(v.Str, "[*]")) {
		array, index, _ := strings.Cut(v.Str, "[")
		if sh.keyLog(array) != nil {
			out.Excl, out.Param, out.Index = false, &syntax.Lit{Value: array}, word(&syntax.Lit{Value: index[:1]})
			return sh.adaptedParam(&out)
		}
	}
	if tests(pe) {
		out.Exp = &syntax.Expansion{Op: pe.Exp.Op, Word: sh.adapted(pe.Exp.Word)}
	}
	if list && pe.Slice != nil && pe.Slice.Length != nil {
		out.Slice = sh.listSlice(pe, v)
	}
	switch {
	case list && pe.Length:
		if pe.Index != nil && !v.IsSet() && sh.options["nounset"] {
			sh.abandon("%s: unbound variable", name)
		}
	case list && len(v.Map) > 0:
		out.Excl, out.Param = false, &syntax.Lit{Value: sh.inOrder(name, pe.Excl)}
	case v.Kind == expand.Indexed && isNegated(pe.Index) && !pe.Length:
		out.Index = sh.fromEnd(name, v, pe.Index)
	case !list && (pe.Slice != nil || changesCase(pe)) && !utf8.ValidString(v.Str):
		sh.refuse(&Unsupported{"slicing, or changing the case of, text that is not UTF-8", "use cut -b or tr, or " + useBash})
	}
	return &out
}

// listSlice evaluates the numbers in ${a[@]:offset:length}. A negative length is
// an error unless the offset is past the end; the library would count from there.
func (sh *shell) listSlice(pe *syntax.ParamExp, v expand.Variable) *syntax.Slice {
	offset, end := 0, extent(v)
	if pe.Slice.Offset != nil {
		offset = sh.number(pe.Slice.Offset)
	}
	if pe.Index == nil {
		end += 2 // $0 counts, and so does the place after the last
	}
	length := sh.number(pe.Slice.Length)
	if length < 0 && offset < end {
		sh.abandon("%d: substring expression < 0", length)
	}
	return &syntax.Slice{Offset: quoted(strconv.Itoa(offset)), Length: quoted(strconv.Itoa(length))}
}

// number evaluates arithmetic inside an expansion, where an error drops the line.
func (sh *shell) number(x syntax.ArithmExpr) int {
	n, ok := sh.arithmetic(x)
	if !ok && !sh.halted() {
		sh.flow, sh.status = flowAbandon, 1
	}
	return n
}

// extent is one more than an array's highest index.
func extent(v expand.Variable) int {
	if len(v.Indexes) > 0 {
		return v.Indexes[len(v.Indexes)-1] + 1
	}
	return len(v.List) + len(v.Map)
}

func changesCase(pe *syntax.ParamExp) bool {
	return pe.Exp != nil && strings.ContainsAny(pe.Exp.Op.String(), "^,")
}

// inOrder copies the keys or the values of an associative array to an indexed
// one, and returns its name. A slice of the first counts from 1, and so does the copy.
func (sh *shell) inOrder(name string, keys bool) string {
	list, copied := sh.keys(name), hidden+"keys_"+name
	if !keys {
		copied = hidden + "values_" + name
		elems := sh.vars.Get(name).Map
		for i, key := range list {
			list[i] = elems[key]
		}
	}
	as := arrayAssign(copied, list)
	as.Array.Elems[0].Index = word(&syntax.Lit{Value: "1"})
	sh.libAssign(as)
	return copied
}

// fromEnd evaluates the subscript in ${a[-n]}. Before the start of the array, bash
// complains and goes on as for an element that is not set.
func (sh *shell) fromEnd(name string, v expand.Variable, index syntax.ArithmExpr) syntax.ArithmExpr {
	n := sh.number(index)
	if n < -extent(v) {
		sh.fail(1, "%s: bad array subscript", name)
		n = math.MaxInt32
	}
	return quoted(strconv.Itoa(n))
}

// adaptedValue is [shell.adapted] for the value of an assignment.
func (sh *shell) adaptedValue(as *syntax.Assign) *syntax.Assign {
	value := sh.adapted(as.Value)
	if value == as.Value {
		return as
	}
	out := *as
	out.Value = value
	return &out
}
