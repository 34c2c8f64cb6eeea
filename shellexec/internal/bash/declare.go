//go:build unix

package bash

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/format"
)

// declClause runs declare, local, export or readonly. Like any command, it has
// all its arguments expanded before the first takes effect.
func (sh *shell) declClause(st *syntax.Stmt, c *syntax.DeclClause) {
	sh.refresh()
	args := []string{c.Variant.Value}
	parsed := map[int]*syntax.Assign{}
	for _, as := range c.Args {
		switch {
		case as.Name == nil:
			args = append(args, sh.fields(as.Value)...)
		case as.Naked:
			args = append(args, as.Name.Value)
		default:
			associative := sh.keyLog(as.Name.Value) != nil || slices.ContainsFunc(args, func(arg string) bool {
				return strings.HasPrefix(arg, "-") && strings.Contains(arg, "A")
			})
			for _, value := range sh.braces(as.Value) {
				one := *as
				one.Value = value
				parsed[len(args)] = sh.expanded(&one, associative)
				args = append(args, sh.spelled(parsed[len(args)]))
			}
		}
	}
	sh.withAssignments(c.Assigns, func() {
		sh.traceDeclaration(args, parsed)
		sh.dispatch(st, args, func(sh *shell, args []string) int { return sh.declare(args, parsed) })
	})
}

// spelled writes an expanded assignment as one argument.
func (sh *shell) spelled(as *syntax.Assign) string {
	s := as.Name.Value + "="
	if as.Append {
		s = as.Name.Value + "+="
	}
	if as.Array == nil {
		return s + sh.literal(as.Value)
	}
	var values []string
	for _, elem := range as.Array.Elems {
		values = append(values, sh.literal(elem.Value))
	}
	return s + "(" + traced(values) + ")"
}

// declare takes its arguments as text, and as parsed where the parser knew them.
func (sh *shell) declare(args []string, parsed map[int]*syntax.Assign) (status int) {
	variant, first := args[0], 1
	var on, off string
	for ; first < len(args) && len(args[first]) > 1 && strings.IndexAny(args[first], "-+") == 0; first++ {
		arg := args[first]
		if arg == "--" {
			first++
			break
		}
		if strings.Trim(arg[1:], "aAfFgilnprtux") != "" {
			return sh.fail(2, "%s: %s: invalid option", variant, arg)
		}
		if arg[0] == '-' {
			on += arg[1:]
		} else {
			off += arg[1:]
		}
	}
	listing := strings.Contains(on, "p") && (variant != "export" && variant != "readonly")
	switch {
	case variant == "export" && strings.Contains(on, "n"):
		on, off = strings.ReplaceAll(on, "n", ""), "x"
	case variant == "export":
		on += "x"
	case variant == "readonly":
		on += "r"
	case variant == "local" && len(sh.frames) == 0:
		return sh.fail(1, "local: can only be used in a function")
	}
	switch names := args[first:]; {
	case strings.ContainsAny(on, "fF"):
		return sh.declareFunctions(names, on, off)
	case len(names) == 0 && on == "" && variant != "local":
		return sh.listPlain()
	case len(names) == 0 || listing:
		return sh.listVariables(names, only(on, "aAilnrux"), variant == "local")
	}
	for i := first; i < len(args) && !sh.halted(); i++ {
		if variant == "local" && args[i] == "-" {
			sh.frames[len(sh.frames)-1].options = maps.Clone(sh.options)
			continue
		}
		as := parsed[i]
		if as == nil {
			as = sh.parseAssignment(args[i])
		}
		if as == nil {
			status = sh.fail(1, "%s: `%s': not a valid identifier", variant, args[i])
			continue
		}
		status |= sh.declareOne(variant, as, on, off)
	}
	return status
}

func only(letters, keep string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(keep, r) {
			return r
		}
		return -1
	}, letters)
}

func (sh *shell) parseAssignment(arg string) *syntax.Assign {
	left, value, hasValue := strings.Cut(arg, "=")
	left, appends := strings.CutSuffix(left, "+")
	as := sh.reference(left)
	if as != nil {
		as.Append, as.Naked = appends, !hasValue
		if hasValue {
			as.Value = quoted(value)
		}
	}
	return as
}

func (sh *shell) declareOne(variant string, as *syntax.Assign, on, off string) int {
	name := as.Name.Value
	flags := func(letters string, rest *syntax.Assign) []*syntax.Assign {
		return []*syntax.Assign{{Naked: true, Name: &syntax.Lit{Value: "-" + cmp.Or(letters, "-")}}, rest}
	}
	switch u := unsupportedNode(as); {
	case u != nil:
		return sh.refuse(u)
	case strings.ContainsAny(on, "aA") && strings.HasPrefix(sh.literal(as.Value), "("):
		return sh.refuse(&Unsupported{"an array written inside one quoted argument of declare", "leave the quotes out, or use eval"})
	case strings.Contains(on, "n") && strings.Contains(sh.literal(as.Value), "["):
		return sh.refuse(&Unsupported{"a name reference to an array element", "refer to the array, or use ${!name}"})
	case name == "OPTIND":
		sh.libDeclare("declare", flags(only(on, "g"), &syntax.Assign{Name: &syntax.Lit{Value: optionOffset}, Value: quoted("0")})...)
	}
	global := variant == "export" || variant == "readonly" || strings.Contains(on, "g") || len(sh.frames) == 0
	attributes := sh.attributes(name)
	if own := only(on, "ilu"); own != "" || strings.ContainsAny(off, "ilu") || attributes != "" && !global {
		attributes = own
		sh.libDeclare("declare", flags(only(on, "g"), &syntax.Assign{Name: &syntax.Lit{Value: attributePrefix + name}, Value: quoted(own)})...)
	}
	as = sh.converted(as, attributes)
	if sh.halted() || sh.libDeclare(variant, flags(only(on, "aAgnrx"), as)...) != 0 {
		return 1
	}
	if strings.Contains(on, "A") {
		sh.startKeyLog(name)
	}
	sh.logKeys(as)
	if (variant == "export" || variant == "readonly") && as.Value != nil {
		sh.traceAssignment(as, as.Value)
	}
	if v := sh.vars.Get(name); strings.Contains(off, "x") && v.Exported && isScalar(v) {
		// The library has no way to take an attribute off.
		if sh.libBuiltin([]string{"unset", "-v", name}) != 0 || v.IsSet() && !sh.setVar(name, v.Str) {
			return 1
		}
	}
	return 0
}

func (sh *shell) variableNames() []string {
	var names []string
	for name := range sh.vars.Each {
		if syntax.ValidName(name) && !strings.HasPrefix(name, hidden) && sh.vars.Get(name).Declared() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// declaredWith lists a variable's attributes as letters.
func (sh *shell) declaredWith(name string) (flags string) {
	has := sh.vars.Get(name).Flags() + sh.vars.Get(attributePrefix+name).Str
	for _, letter := range "aAinrxlu" {
		flags += only(has, string(letter))
	}
	return flags
}

// listVariables is declare -p, for names or else for all with one of the attributes.
func (sh *shell) listVariables(names []string, attributes string, local bool) (status int) {
	all := len(names) == 0
	if all {
		names = sh.variableNames()
	}
	for _, name := range names {
		v, flags := sh.vars.Get(name), sh.declaredWith(name)
		if !v.Declared() {
			status = sh.fail(1, "declare: %s: not found", name)
			continue
		}
		if all && (local && !v.Local || attributes != "" && !strings.ContainsAny(flags, attributes)) {
			continue
		}
		line := "declare -" + cmp.Or(flags, "-") + " " + name
		if v.IsSet() {
			line += "=" + sh.spelledValue(name)
		}
		sh.print(line + "\n")
	}
	return status
}

// listPlain is set without arguments.
func (sh *shell) listPlain() int {
	var b strings.Builder
	for _, name := range sh.variableNames() {
		switch v := sh.vars.Get(name); {
		case !v.IsSet():
		case !isScalar(v) || format.HasControl(v.Str):
			fmt.Fprintf(&b, "%s=%s\n", name, sh.spelledValue(name))
		case v.Str == "":
			fmt.Fprintf(&b, "%s=\n", name)
		default:
			fmt.Fprintf(&b, "%s=%s\n", name, traced([]string{v.Str}))
		}
	}
	return sh.print(b.String())
}

func (sh *shell) spelledValue(name string) string {
	v := sh.vars.Get(name)
	var elems []string
	switch v.Kind {
	case expand.Indexed:
		for i, value := range v.List {
			if v.Indexes != nil {
				i = v.Indexes[i]
			}
			elems = append(elems, fmt.Sprintf("[%d]=%s", i, format.DoubleQuote(value)))
		}
		return "(" + strings.Join(elems, " ") + ")"
	case expand.Associative:
		for _, key := range sh.keys(name) {
			value := format.DoubleQuote(v.Map[key])
			if traced([]string{key}) != key {
				key = format.DoubleQuote(key)
			}
			elems = append(elems, "["+key+"]="+value+" ")
		}
		return "(" + strings.Join(elems, "") + ")"
	}
	return format.DoubleQuote(v.Str)
}
