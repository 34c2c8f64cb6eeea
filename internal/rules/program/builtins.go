package program

import (
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

var builtins = []entry{
	{names: ": break continue return", class: Neutral, inspect: noPaths},
	{names: `true false echo pwd exit shift shopt unalias type times wait disown fg bg umask ulimit dirs help
		caller let bind complete compopt logout suspend deactivate`, class: Read, inspect: noPaths},
	{names: "set", class: Read, inspect: set},
	{names: "history", class: Read, inspect: func(f *Facts) { f.MayWrite = f.Args.Has("-a", "-w") }},
	{names: "jobs", class: Read, style: ordered | complete, inspect: func(f *Facts) {
		if f.Args.Has("-x") {
			f.Builtin = true
			wraps(0)(f)
		}
	}},
	{names: "enable", class: Read, inspect: func(f *Facts) {
		if len(f.Args.Operands) > 0 {
			f.Opaque = "it changes what the name of a builtin runs"
		}
	}},
	{names: "fc", class: Read, inspect: func(f *Facts) { f.Opaque = "it runs a command from the history" }},
	{names: "kill", class: Read, options: "-s,-n,--signal=", inspect: kill},
	{names: "export declare typeset local readonly", class: Read, style: ordered | complete, inspect: declare},
	{names: "test [", class: Read, inspect: func(f *Facts) { f.MayWrite = f.Args.Has("-w") }},
	{names: "unset", class: Read, inspect: func(f *Facts) {
		// Without a PATH, bash looks for programs in the current directory.
		if slices.ContainsFunc(f.Args.Words, func(w argv.Word) bool { return w.Is("PATH") }) {
			f.sets(argv.Word{Text: "PATH"})
		}
	}},
	{names: "read", class: Read, options: "-a= -d= -i= -n= -N= -p= -t= -u=", style: ordered | complete,
		inspect: setsOperands},
	{names: "mapfile readarray", class: Read, options: "-d= -n= -O= -s= -u= -C=! -c=", style: ordered | complete,
		inspect: setsOperands},
	{names: "getopts", class: Read, style: ordered, inspect: func(f *Facts) {
		if len(f.Args.Operands) > 1 {
			f.sets(f.Args.Operands[1].Word)
		}
	}},
	{names: "printf", class: Read, options: "-v=", style: ordered | complete, inspect: func(f *Facts) {
		if o := f.Args.Find("-v"); o != nil {
			f.sets(o.Value)
		}
	}},
	{names: "hash", class: Read, options: "-p=", inspect: func(f *Facts) {
		if f.Args.Has("-p") {
			f.Opaque = "it makes a name run another program"
		}
	}},
	{names: "compgen", class: Read, options: "-A= -G= -P= -S= -X= -o= -C= -F= -W=", style: ordered | complete,
		inspect: func(f *Facts) {
			if f.Args.Has("-C", "-F", "-W") {
				f.Opaque = "it runs or expands its argument"
			}
		}},
	{names: "cd pushd popd", class: Read, style: ordered | complete, inspect: changeDir},

	{names: "eval", class: Neutral, inspect: func(f *Facts) {
		f.Builtin, f.Scripts = true, []argv.Word{argv.Join(afterDashes(f.Args.Words))}
	}},
	{names: "source .", class: Read, inspect: func(f *Facts) {
		if words := afterDashes(f.Args.Words); len(words) > 0 {
			f.Builtin, f.MayWrite = true, true
			f.scriptFile(words)
		}
	}},
	{names: "command", class: Neutral, style: ordered | complete, inspect: func(f *Facts) {
		if f.Builtin = true; f.Args.Has("-v", "-V") {
			f.Class = Read
		} else {
			wraps(0)(f)
		}
	}},
	{names: "builtin exec", class: Neutral, options: "-a=", style: ordered | complete, inspect: func(f *Facts) {
		f.Builtin = true
		wraps(0)(f)
	}},
	{names: "trap", class: Read, style: ordered | complete, inspect: func(f *Facts) {
		if ops := f.Args.Operands; len(ops) > 0 && (len(ops) > 1 || ops[0].Many) && !ops[0].Is("-") {
			f.Builtin, f.Scripts = true, []argv.Word{ops[0].Word}
		}
	}},
	{names: "alias", class: Read, style: ordered | complete, inspect: alias},
}

var builtinNames = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, e := range builtins {
		for name := range strings.FieldsSeq(e.names) {
			names[name] = true
		}
	}
	return names
})

func afterDashes(words []argv.Word) []argv.Word {
	if len(words) > 0 && words[0].Is("--") {
		return words[1:]
	}
	return words
}

// assignment splits NAME=value.
func assignment(w argv.Word) (Assignment, bool) {
	name, _, ok := strings.Cut(w.Text, "=")
	if !ok {
		return Assignment{}, false
	}
	return Assignment{argv.Word{Text: strings.TrimSuffix(name, "+")}, w.From(len(name) + 1)}, true
}

// sets records a variable whose value comes from input.
func (f *Facts) sets(name argv.Word) {
	f.Assigns = append(f.Assigns, Assignment{name, argv.Word{Open: true}})
}

// hidingOption matches the options with which bash takes arguments for variables,
// or repeats commands from the history.
var hidingOption = text.LazyRegexp(`^(-\w*[kH]\w*|keyword|histexpand)$`)

func set(f *Facts) {
	for _, w := range f.Args.Words {
		if w.Is("--") {
			return
		}
		if hidingOption().MatchString(w.Text) {
			f.Opaque = "the option changes how bash reads the commands after it"
		}
	}
}

func setsOperands(f *Facts) {
	for _, o := range f.Args.Operands {
		f.sets(o.Word)
	}
	if o := f.Args.Find("-a"); o != nil {
		f.sets(o.Value)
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
	f.Builtin = true
	for _, o := range f.Args.Operands {
		if a, ok := assignment(o.Word); ok {
			f.Functions = append(f.Functions, a.Name.Text)
			f.Scripts = append(f.Scripts, argv.Join([]argv.Word{a.Value, {Text: `"$@"`}}))
		} else if o.Open {
			f.Scripts = append(f.Scripts, o.Word)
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
	f.Moves = true
	target := argv.Word{Open: true}
	if ops := f.Args.Operands; len(ops) > 0 && !ops[0].Is("-") && !strings.HasPrefix(ops[0].Text, "+") {
		target = ops[0].Word
	}
	f.Dirs = append(f.Dirs, target)
}
