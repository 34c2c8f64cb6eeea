//go:build unix

package bash

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

const defaultPrompt = "+ "

// trace prints a line for set -x.
func (sh *shell) trace(line string) {
	if !sh.options["xtrace"] || sh.halted() {
		return
	}
	prompt := defaultPrompt
	if v := sh.vars.Get("PS4"); v.IsSet() {
		prompt = sh.expandedText(v.String())
	}
	if prompt != "" {
		prompt = strings.Repeat(prompt[:1], sh.nested) + prompt
	}
	sh.printErr(prompt + line + "\n")
}

// expandedText expands text as in double quotes, in a subshell that is not traced.
// Text that cannot be expanded stays as it is.
func (sh *shell) expandedText(text string) string {
	if !strings.ContainsAny(text, "$`") {
		return text
	}
	w, err := syntax.NewParser().Document(strings.NewReader(text))
	if err != nil {
		return text
	}
	w = word(&syntax.DblQuoted{Parts: w.Parts})
	sub := sh.fork()
	sub.prog, sub.subshells, sub.options["xtrace"] = newProgram(text, sh.prog.file, w), sh.subshells, false
	sub.live(func() {
		defer func(own *identity) { sub.self = own }(sub.self)
		sub.self = sh.self // for $BASHPID
		sub.refresh()
		if s := sub.literal(w); !sub.halted() {
			text = s
		}
	})
	return text
}

// traceAssignment shows an array as it was written, and anything else with its value.
func (sh *shell) traceAssignment(written *syntax.Assign, value *syntax.Word) {
	if !sh.options["xtrace"] {
		return
	}
	left := written.Name.Value + "="
	if text, ok := sh.prog.texts[written]; written.Array != nil {
		sh.trace(text)
		return
	} else if ok {
		left = assignedTo().FindString(text)
	}
	sh.traceValue(left, sh.literal(value))
}

// traceDeclaration shows the arrays of a declaration first, each on its own line.
func (sh *shell) traceDeclaration(args []string, parsed map[int]*syntax.Assign) {
	if !sh.options["xtrace"] {
		return
	}
	args = slices.Clone(args)
	for i := range args {
		if as := parsed[i]; as != nil && as.Array != nil {
			elems := make([]string, len(as.Array.Elems))
			for j, elem := range as.Array.Elems {
				elems[j] = singleQuoted(sh.literal(elem.Value))
				if index, ok := elem.Index.(*syntax.Word); ok {
					key, _ := nodeText(index.Parts)
					elems[j] = "[" + singleQuoted(key) + "]=" + elems[j]
				}
			}
			sh.trace(assignedTo().FindString(args[i]) + "(" + strings.Join(elems, " ") + ")")
			args[i] = as.Name.Value
		}
	}
	sh.trace(traced(args))
}

func (sh *shell) traceValue(left, value string) {
	if sh.options["xtrace"] && value != "" {
		left += traced([]string{value})
	}
	sh.trace(left)
}

var (
	assignedTo  = text.LazyRegexp(`(?s)^\w+(\[.*?\])?\+?=`)
	simpleParam = text.LazyRegexp(`\$(\w+|[#?]|\{#?\w+(\[[@*]\])?\})`)
)

// traceArithmetic shows ((text)), with those expansions done that can be done twice.
func (sh *shell) traceArithmetic(text string) {
	if sh.options["xtrace"] {
		sh.trace("(( " + simpleParam().ReplaceAllStringFunc(text, sh.expandedText) + " ))")
	}
}

// traceTest shows one test of [[ ... ]].
func (sh *shell) traceTest(negated bool, words ...string) {
	if !sh.options["xtrace"] {
		return
	}
	line := "[[ "
	if negated {
		line += "! "
	}
	for _, w := range words {
		line += cmp.Or(w, "''") + " "
	}
	sh.trace(line + "]]")
}

// shownPattern returns the right of == as set -x shows it, with a backslash before
// each quoted character, and a word that matches the same without a second expansion.
func (sh *shell) shownPattern(w *syntax.Word) (shown string, once *syntax.Word) {
	once = word()
	for i, part := range w.Parts {
		switch node := part.(type) {
		case *syntax.Lit:
			shown += node.Value
		case *syntax.ExtGlob:
			shown += node.Op.String() + node.Pattern.Value + ")"
		case *syntax.SglQuoted, *syntax.DblQuoted:
			s := sh.literal(word(part))
			shown, part = shown+anyCharacter().ReplaceAllString(s, `\$0`), &syntax.SglQuoted{Value: s}
		default:
			s, name := sh.literal(word(part)), hidden+"part"+strconv.Itoa(i)
			sh.setVar(name, s)
			shown, part = shown+s, param(name)
		}
		once.Parts = append(once.Parts, part)
	}
	return shown, once
}

var anyCharacter = text.LazyRegexp(`(?s).`)

// traced joins words as set -x shows them, in quotes where they need any.
func traced(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; arg == "" || strings.ContainsAny(arg, " \t\n'\"\\|&;()<>!{}*[?]^$`") || arg[0] == '#' || arg[0] == '~' {
			words[i] = singleQuoted(arg)
		}
	}
	return strings.Join(words, " ")
}

func singleQuoted(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
