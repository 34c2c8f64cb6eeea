//go:build unix

package bash

import (
	"cmp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func isScalar(v expand.Variable) bool { return v.Kind == expand.String }

// lookup returns a variable and its name, after following any name reference.
func (sh *shell) lookup(name string) (string, expand.Variable) {
	target, v := sh.vars.Get(name).Resolve(sh.vars)
	return cmp.Or(target, name), v
}

func (sh *shell) get(name string) string {
	_, v := sh.lookup(name)
	return v.String()
}

func (sh *shell) libAssign(as *syntax.Assign) bool {
	as = sh.adaptedValue(as)
	return !sh.halted() && sh.libRun(&syntax.CallExpr{Assigns: []*syntax.Assign{as}}) == 0
}

func arrayAssign(name string, values []string) *syntax.Assign {
	array := &syntax.ArrayExpr{}
	for _, v := range values {
		array.Elems = append(array.Elems, &syntax.ArrayElem{Value: quoted(v)})
	}
	return &syntax.Assign{Name: &syntax.Lit{Value: name}, Array: array}
}

// reference reads a name, or an element such as a[i], as the left side of an
// assignment. It returns nil for anything else.
func (sh *shell) reference(s string) *syntax.Assign {
	name, index, isElement := strings.Cut(s, "[")
	if !syntax.ValidName(name) || isElement && (len(index) < 2 || !strings.HasSuffix(index, "]")) {
		return nil
	}
	as := &syntax.Assign{Name: &syntax.Lit{Value: name}}
	if isElement {
		as.Index = quoted(sh.subscript(strings.TrimSuffix(index, "]")))
	}
	return as
}

// subscript expands a subscript that came as text, as in unset 'm[$key]'.
func (sh *shell) subscript(text string) string {
	if !strings.ContainsAny(text, `$"'`) {
		return text
	}
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err == nil && int(w.End().Offset()) == len(text) {
			return sh.literal(w)
		}
		break
	}
	return text
}

// setVar assigns for a builtin or a loop: a failure is reported, and is not fatal.
func (sh *shell) setVar(name, value string) bool {
	as := sh.reference(name)
	if as == nil {
		sh.fail(1, "`%s': not a valid identifier", name)
		return false
	}
	as.Value = quoted(value)
	return sh.store(as)
}

func (sh *shell) store(as *syntax.Assign) bool {
	if name, v := sh.lookup(as.Name.Value); v.ReadOnly {
		sh.fail(1, "%s: readonly variable", name)
		return false
	}
	as = sh.converted(as, sh.attributes(as.Name.Value))
	return !sh.halted() && sh.libAssign(as)
}

// assignment runs name=value.
func (sh *shell) assignment(as *syntax.Assign) {
	if u := unsupportedNode(as); u != nil {
		sh.refuse(u)
	}
	switch as.Name.Value {
	case "OPTIND":
		sh.setVar(optionOffset, "0")
	case "PATH":
		sh.hashed = nil
	}
	if key, ok := as.Index.(*syntax.Word); ok && len(key.Parts) == 1 && sh.isEmptyKey(as.Name.Value, key.Parts[0]) {
		sh.abandon("%s[]: bad array subscript", as.Name.Value)
	}
	sh.checkSubscript(as.Name.Value, as.Index)
	attributes := sh.attributes(as.Name.Value)
	written := as
	if as.Array != nil || attributes != "" || sh.options["xtrace"] {
		as = sh.expanded(as, sh.keyLog(as.Name.Value) != nil)
		sh.traceAssignment(written, as.Value)
	}
	if sh.libAssign(sh.converted(as, attributes)) {
		sh.logKeys(as)
	}
}

// isEmptyKey reports whether name is an associative array, and key an empty $k or "$k".
func (sh *shell) isEmptyKey(name string, key syntax.WordPart) bool {
	if quotes, ok := key.(*syntax.DblQuoted); ok && len(quotes.Parts) == 1 {
		key = quotes.Parts[0]
	}
	_, v := sh.lookup(name)
	return v.Kind == expand.Associative && isPlainParam(key) && sh.literal(word(key)) == ""
}

// expanded returns as with its values expanded, and its keys if it is associative.
func (sh *shell) expanded(as *syntax.Assign, associative bool) *syntax.Assign {
	out := *as
	if as.Array == nil {
		if !as.Naked {
			out.Value = quoted(sh.literal(as.Value))
		}
		return &out
	}
	out.Array = &syntax.ArrayExpr{}
	for _, elem := range as.Array.Elems {
		if index := elem.Index; index != nil {
			if associative {
				index = quoted(sh.arithmeticText(index, ""))
			}
			out.Array.Elems = append(out.Array.Elems, &syntax.ArrayElem{Index: index, Value: quoted(sh.literal(elem.Value))})
		} else {
			out.Array.Elems = append(out.Array.Elems, arrayAssign("", sh.fields(elem.Value)).Array.Elems...)
		}
	}
	return &out
}

// The attributes i, l and u, which the library lacks, are kept in a second
// variable that is declared in the same scope as the first.
const attributePrefix = hidden + "attributes_"

func (sh *shell) attributes(name string) string {
	name, _ = sh.lookup(name)
	return sh.vars.Get(attributePrefix + name).Str
}

// converted applies attributes to an assignment whose values are expanded.
func (sh *shell) converted(as *syntax.Assign, attributes string) *syntax.Assign {
	if attributes == "" || as.Naked {
		return as
	}
	integer := strings.Contains(attributes, "i")
	convert := func(w *syntax.Word) *syntax.Word {
		s := sh.literal(w)
		switch {
		case integer:
			s = sh.literal(word(&syntax.ArithmExp{X: quoted(s)}))
		case strings.Contains(attributes, "l"):
			s = strings.ToLower(s)
		default:
			s = strings.ToUpper(s)
		}
		return quoted(s)
	}
	if as.Array != nil {
		for _, elem := range as.Array.Elems {
			elem.Value = convert(elem.Value)
		}
		return as
	}
	if integer && as.Append {
		old := param(as.Name.Value)
		old.Index, old.Exp = as.Index, &syntax.Expansion{Op: syntax.DefaultUnsetOrNull, Word: quoted("0")}
		as.Append, as.Value = false, word(old, &syntax.SglQuoted{Value: "+" + sh.literal(convert(as.Value))})
	}
	as.Value = convert(as.Value)
	return as
}

func (sh *shell) unset(opts options, names []string) (status int) {
	for _, name := range names {
		if name == "OPTIND" {
			sh.setVar(optionOffset, "0")
		}
		if opts.has('f') || len(opts) == 0 && !sh.vars.Get(name).Declared() {
			delete(sh.funcs, name)
		}
		switch base, index, isElement := strings.Cut(name, "["); {
		case opts.has('f'):
		case opts.has('n'):
			status |= sh.libBuiltin([]string{"unset", "-n", name})
		case isElement:
			status |= sh.libBuiltin([]string{"unset", "-v", base + "[" + sh.subscript(strings.TrimSuffix(index, "]")) + "]"})
		default:
			status |= sh.libBuiltin([]string{"unset", "-v", "--", name, attributePrefix + name})
		}
	}
	return status
}
