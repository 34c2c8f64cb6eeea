package program

import (
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

func source(f *Facts) {
	if words := skip(f.Args.Words, "--"); len(words) > 0 {
		f.InShell, f.MayWrite = true, true
		f.scriptFile(words)
	}
}

func trap(f *Facts) {
	if ops := f.Args.Operands; len(ops) > 0 && (len(ops) > 1 || ops[0].Many) && !ops[0].Is("-") {
		f.InShell, f.Scripts = true, []argv.Word{ops[0].Word}
	}
}

func getopts(f *Facts) {
	if len(f.Args.Operands) > 1 {
		f.sets(f.Args.Operands[1].Word)
	}
}

// unset counts as setting PATH: without one, bash looks for programs in the current directory.
func unset(f *Facts) {
	if index(f.Args.Words, "PATH") >= 0 {
		f.sets(argv.Word{Text: "PATH"})
	}
}

// assignment splits NAME=value.
func assignment(w argv.Word) (a Assignment, ok bool) {
	name, _, ok := strings.Cut(w.Text, "=")
	if ok {
		a = Assignment{argv.Word{Text: strings.TrimSuffix(name, "+")}, w.From(len(name) + 1)}
	}
	return a, ok
}

// sets records a variable whose value comes from input.
func (f *Facts) sets(name argv.Word) {
	f.Assigns = append(f.Assigns, Assignment{name, argv.Word{Open: true}})
}

// hidingOption matches the options with which bash takes arguments for variables,
// or repeats commands from the history.
var hidingOption = text.LazyRegexp(`^(-\w*[kH]\w*|keyword|histexpand)$`)

func set(f *Facts) {
	for _, w := range until(f.Args.Words, "--") {
		if hidingOption().MatchString(w.Text) {
			f.Opaque = "the option changes how bash reads the commands after it"
		}
	}
}

func setsOperands(f *Facts) {
	for _, o := range f.Args.Operands {
		f.sets(o.Word)
	}
}

func declare(f *Facts) {
	functions, reference := f.Args.Has("-f"), f.Args.Has("-n")
	exports := f.Name == "export" || f.Args.Has("-x")
	for _, o := range f.Args.Operands {
		a, ok := assignment(o.Word)
		switch {
		case functions:
			if !o.Open && exports {
				f.Exports = append(f.Exports, o.Text)
			}
		case ok && reference:
			f.sets(a.Value) // a reference through which that variable can be set
		case ok:
			f.Assigns = append(f.Assigns, a)
		case o.Open:
			f.sets(o.Word)
		}
	}
}

func alias(f *Facts) {
	for _, o := range f.Args.Operands {
		if a, ok := assignment(o.Word); ok {
			f.Functions = append(f.Functions, a.Name.Text)
			f.script(argv.Join([]argv.Word{a.Value, {Text: `"$@"`}}))
		} else if o.Open {
			f.script(o.Word)
		}
	}
}

// sigkill matches the start of kill's arguments if they name signal 9.
var sigkill = text.LazyRegexp(`^(-|-[sn] ?|--signal[= ])(9|(?i:(SIG)?KILL)) `)

// kill lets a rule for "kill -9" hold for that signal's other spellings.
func kill(f *Facts) {
	var start strings.Builder
	for _, w := range f.Args.Words[:min(2, len(f.Args.Words))] {
		start.WriteString(w.String() + " ")
	}
	if sigkill().MatchString(start.String()) {
		f.implies("-9")
	}
}

func changeDir(f *Facts) {
	f.Moves, f.Dirs = true, []argv.Word{{Open: true}}
	if ops := f.Args.Operands; len(ops) > 0 && !ops[0].Is("-") && !strings.HasPrefix(ops[0].Text, "+") {
		f.Dirs[0] = ops[0].Word
	}
}
