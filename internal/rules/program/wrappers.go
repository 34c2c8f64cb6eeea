package program

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// wraps starts the command that follows n operands of the wrapper's own.
func (f *Facts) wraps(n int) {
	for _, o := range f.Args.Options {
		f.mayShift(o.Value.Many && o.Value.Final)
	}
	for _, o := range f.Args.Operands[:min(n, len(f.Args.Operands))] {
		f.mayShift(o.Final && (o.Many || o.MaybeOption()))
	}
	f.start(Certain, f.Args.Rest(n))
}

func (f *Facts) mayShift(splits bool) {
	if splits {
		f.Opaque = "an argument before the command may split into several"
	}
}

// su covers the kinds in use. Besides "su [USER] -c LINE" there is Android's
// "su USER COMMAND...", and Magisk's, which joins all that follows -c.
func su(f *Facts) {
	words := f.Args.Words
	switch line := f.Args.Find("--command", "--session-command"); {
	case slices.ContainsFunc(f.Args.Operands, func(o argv.Operand) bool { return o.Many || o.MaybeOption() }):
		f.Opaque = "an argument may turn out to be an option"
	case len(f.Args.Operands) > 1 && f.Args.Operands[1].Index == 1 && !words[0].Is("-"):
		if f.Name == "sg" {
			f.script(words[1])
		} else {
			f.start(Certain, words[1:])
		}
	case line == nil:
		f.Stdin = true
	case line.End < len(words):
		f.script(argv.Join(append([]argv.Word{line.Value}, words[line.End:]...)))
	}
}

// runAs reads Android's "run-as PACKAGE [--user ID] [COMMAND...]".
func runAs(f *Facts) {
	words, own := f.Args.Words, 1
	if len(words) > 1 && words[1].Is("--user") {
		own = 3
	}
	own = min(own, len(words))
	f.mayShift(slices.ContainsFunc(words[:own], func(w argv.Word) bool { return w.Many }))
	f.start(Certain, words[own:])
}

// assignments records the leading NAME=value words and returns the others.
func (f *Facts) assignments(words []argv.Word) []argv.Word {
	for len(words) > 0 {
		a, ok := assignment(words[0])
		if !ok {
			break
		}
		f.Assigns = append(f.Assigns, a)
		words = words[1:]
		// What NAME=$x splits into is seen after expansion.
		if a.Value.Open && len(words) > 0 && words[0].Many && !words[0].Final {
			words = words[1:]
		}
	}
	return words
}

func env(f *Facts) {
	if o := f.Args.Find("--split-string"); o != nil {
		if o.Value.Open || strings.ContainsAny(o.Value.Text, `\$'"#`) {
			f.Opaque = "its -S string has quotes, escapes or variables"
			return
		}
		f.start(Certain, append(argv.Literal(strings.Fields("env "+o.Value.Text)...), f.Args.Words[o.End:]...))
		return
	}
	if f.Args.Has("-P") {
		f.sets(argv.Word{Text: "PATH"})
	}
	if f.start(Certain, f.assignments(skip(f.Args.Rest(0), "-"))); len(f.Commands) == 0 {
		f.Class = Read // prints the environment
	}
}

func xargs(f *Facts) {
	words := f.Args.Rest(0)
	switch o := f.Args.Find("-I", "-J", "--replace"); {
	case len(words) == 0:
		f.Class = Read // echoes its input
	case o == nil:
		f.start(Certain, append(slices.Clone(words), anyWords))
	case o.Value.Open:
		f.Opaque = "its placeholder is not known"
	default:
		value := argv.Word{Open: true, Final: true, Many: o.Name == "-J"}
		words = substitute(words, cmp.Or(o.Value.Text, "{}"), value)
		// A later -L or -n cancels -I, and the input is appended after all.
		if f.Args.Has("-L", "--max-lines", "--max-args") {
			words = append(words, anyWords)
		}
		f.start(Certain, words)
	}
}

// substitute returns words with each placeholder replaced by an open value.
func substitute(words []argv.Word, placeholder string, value argv.Word) []argv.Word {
	out := slices.Clone(words)
	for i, w := range out {
		before, _, found := strings.Cut(w.Text, placeholder)
		if !found {
			continue
		}
		out[i] = value
		out[i].Text, out[i].Operand = before+value.Text, value.Operand && before == ""
		if !w.Open {
			out[i].Tail = w.Text[strings.LastIndex(w.Text, placeholder)+len(placeholder):]
		}
		out[i].Glob = value.Glob && before == "" && !w.Open && !strings.Contains(w.Text, "..")
	}
	return out
}

func flock(f *Facts) {
	f.use(Writes, f.Args.Operands[:min(1, len(f.Args.Operands))])
	if rest := f.Args.Rest(1); len(rest) > 1 && starts(rest, "-c", "--command") {
		f.script(rest[1])
	} else {
		f.wraps(1)
	}
}

func parallel(f *Facts) {
	words := f.Args.Rest(0)
	if end := slices.IndexFunc(words, func(w argv.Word) bool { return strings.HasPrefix(w.Text, ":::") }); end >= 0 {
		words = words[:end]
	}
	line := argv.Join(append(slices.Clone(words), argv.Word{Text: `"$@"`}))
	line.Text = strings.ReplaceAll(line.Text, "{}", `"$1"`)
	f.script(line)
}

// longShellOptions are those that bash also takes with a single dash.
var longShellOptions = []string{"-login", "-norc", "-noprofile", "-noediting", "-posix", "-restricted", "-verbose"}

// shellOptions reads the arguments of a POSIX shell, whose options may start with a
// plus sign. It returns the letters of the short ones, the long ones, and the operands.
func shellOptions(words []argv.Word) (letters []byte, long []string, operands []argv.Word) {
	for len(words) > 0 && !words[0].Open && strings.IndexAny(words[0].Text, "-+") == 0 {
		option, values := words[0].Text, 0
		switch {
		case option == "-", option == "--":
			return letters, long, words[1:]
		case starts(words, "--rcfile", "-rcfile", "--init-file", "-init-file"):
			long, values = append(long, "--rcfile"), 1
		case option == "--emulate":
			values = 1
		case strings.HasPrefix(option, "--"), starts(words, longShellOptions...):
			long = append(long, option)
		default:
			letters, values = append(letters, option[1:]...), strings.Count(option, "o")+strings.Count(option, "O")
		}
		words = words[min(1+values, len(words)):]
	}
	return letters, long, words
}

// ScriptIndex returns the position of the script among a shell's arguments, or -1. It
// is the first operand, wherever -c stands among the options.
func ScriptIndex(args []string) int {
	if letters, _, operands := shellOptions(argv.Literal(args...)); slices.Contains(letters, 'c') && len(operands) > 0 {
		return len(args) - len(operands)
	}
	return -1
}

func shell(f *Facts) {
	letters, long, words := shellOptions(f.Args.Words)
	has := func(letter byte) bool { return slices.Contains(letters, letter) }
	if slices.Contains(long, "--version") || slices.Contains(long, "--help") {
		f.Class = Read
		return
	}
	if slices.Contains(long, "--rcfile") {
		f.Class = Run
	}
	f.MayWrite = has('i') || has('l') || slices.Contains(long, "--login") // start-up files run too
	turnsOff := slices.ContainsFunc(f.Args.Words, func(w argv.Word) bool { return strings.HasPrefix(w.Text, "+") })
	switch {
	case has('n') && !has('i') && !turnsOff && (len(words) == 0 || !words[0].MaybeOption() || !words[0].Final):
		f.raise(Read) // only checks the syntax
		if !has('c') && len(words) > 0 {
			f.path(words[0], Reads)
		}
	case has('c') && len(words) > 0:
		f.script(words[0])
	case has('c'):
	case has('s'), len(words) == 0:
		f.Stdin = true
	default:
		f.Class = Run
		f.scriptFile(words)
	}
}

func (f *Facts) scriptFile(words []argv.Word) {
	switch w := words[0]; {
	case w.Is("/dev/stdin"), w.Is("/dev/fd/0"), w.Is("/proc/self/fd/0"):
		f.Stdin = true
	case strings.HasPrefix(w.Text, "/dev/"), strings.HasPrefix(w.Text, "/proc/"):
		f.Opaque = "the script that it runs comes from another command"
	default:
		f.File = words
		f.path(w, Reads)
	}
}
