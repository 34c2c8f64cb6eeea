package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

const prefix = ordered | complete

// wrappers are programs whose purpose is to start another.
var wrappers = []entry{
	{names: "env", class: Neutral, style: prefix, inspect: env,
		options: "-i,--ignore-environment -0,--null -u,--unset= -C,--chdir=/ -S,--split-string= -a,--argv0= -P="},
	{names: "timeout gtimeout", class: Neutral, style: prefix, options: "-k,--kill-after= -s,--signal=",
		inspect: wraps(1)},
	{names: "nice", class: Neutral, style: prefix, options: "-n,--adjustment=", inspect: wraps(0)},
	{names: "ionice", class: Neutral, style: prefix, options: "-c,--class= -n,--classdata=", inspect: wraps(0)},
	{names: "nohup setsid busybox toybox unbuffer caffeinate chronic prlimit", class: Neutral, style: prefix,
		inspect: wraps(0)},
	{names: "arch", class: Read, style: prefix, inspect: wraps(0)},
	{names: "taskset chrt", class: Neutral, style: prefix, inspect: wraps(1)},
	{names: "stdbuf", class: Neutral, style: prefix, options: "-i,--input= -o,--output= -e,--error=",
		inspect: wraps(0)},
	{names: "time", class: Neutral, style: prefix, options: "-f,--format= -o,--output=>", inspect: wraps(0)},
	{names: "xargs", class: Neutral, style: prefix, inspect: xargs,
		options: `-0,--null -a,--arg-file=< -d,--delimiter= -E= -e,--eof? -I= -J= -i,--replace? -L= -l,--max-lines?
			-R= -S= -n,--max-args= -P,--max-procs= -s,--max-chars= --process-slot-var= -r,--no-run-if-empty
			-t,--verbose`},
	{names: "flock", class: Write, style: prefix,
		options: "-w,--wait,--timeout= -E,--conflict-exit-code= -c,--command=!", inspect: flock},
	{names: "watch", class: Neutral, style: prefix, options: "-n,--interval= -q,--equexit= -d,--differences? -x,--exec",
		inspect: watch},
	{names: "script", class: Write, options: "-c,--command=!", inspect: func(f *Facts) {
		f.Stdin = len(f.Scripts) == 0
		f.use(Writes, f.Args.Operands)
	}},
	{names: "strace ltrace", class: Run, style: prefix, inspect: wraps(0),
		options: "-a= -b= -e= -E= -I= -o,--output=> -O= -p= -P= -s= -S= -u= -X="},
	{names: "valgrind fakeroot ccache sccache", class: Run, style: prefix, inspect: wraps(0)},
	{names: "cross-env", class: Run, style: prefix,
		inspect: func(f *Facts) { f.startAs(Likely, f.assignments(f.Args.Rest(0))) }},
	{names: "xvfb-run", class: Run, style: prefix, inspect: wraps(0),
		options: "-e,--error-file=> -f,--auth-file=> -n,--server-num= -p,--xauth-protocol= -s,--server-args= " +
			"-w,--wait="},
	{names: "parallel", style: ordered, inspect: parallel,
		options: "-j,-P,--jobs= -n,--max-args= -N= -I= -a,--arg-file=< -d,--delimiter= -k,--keep-order -0,--null"},

	{names: "sh bash rbash dash ash ksh mksh zsh", class: Neutral, inspect: shell},
	{names: "fish csh tcsh pwsh powershell nu", inspect: func(f *Facts) {
		f.Opaque = "it is a shell with another syntax"
	}},

	{names: "sudo doas", class: Admin, style: prefix, inspect: func(f *Facts) {
		f.start(f.assignments(f.Args.Rest(0)))
		f.Stdin = len(f.Commands) == 0 && f.Args.Has("--shell", "--login")
	}, options: `-u,--user= -g,--group= -h,--host= -p,--prompt= -C,--close-from= -D,--chdir=/ -R,--chroot= -r,--role=
		-t,--type= -T,--command-timeout= -U,--other-user= -s,--shell -i,--login`},
	{names: "su runuser sg", class: Admin, inspect: su,
		options: "-c,--command,--session-command=! -s,--shell=^ -g,--group= -G,--supp-group= -u,--user= -Z,--context="},
	{names: "run-as", class: Admin, inspect: runAs},
	{names: "chroot", class: Admin, style: prefix, inspect: wrapsOrShell(1)},
	{names: "pkexec unshare nsenter setpriv run0", class: Admin, style: prefix, options: "--user? -t,--target=",
		inspect: wrapsOrShell(0)},
}

// wraps says that the command starts after n operands of the wrapper's own.
func wraps(n int) func(*Facts) {
	return func(f *Facts) {
		shifts := func(w argv.Word) {
			if w.Many && w.Final {
				f.Opaque = "an argument before the command may split into several"
			}
		}
		for _, o := range f.Args.Options {
			shifts(o.Value)
		}
		for _, o := range f.Args.Operands[:min(n, len(f.Args.Operands))] {
			if o.Many = o.Many || o.MaybeOption(); o.Open {
				shifts(o.Word)
			}
		}
		f.start(f.Args.Rest(n))
	}
}

// wrapsOrShell is like wraps, for a wrapper that starts a shell if it is given no command.
func wrapsOrShell(n int) func(*Facts) {
	return func(f *Facts) {
		wraps(n)(f)
		f.Stdin = len(f.Commands) == 0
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
			f.Scripts = append(f.Scripts, words[1])
		} else {
			f.start(words[1:])
		}
	case line == nil:
		f.Stdin = true
	case line.End < len(words):
		f.Scripts = append(f.Scripts, argv.Join(append([]argv.Word{line.Value}, words[line.End:]...)))
	}
}

// runAs reads Android's "run-as PACKAGE [--user ID] [COMMAND...]".
func runAs(f *Facts) {
	words, own := f.Args.Words, 1
	if len(words) > 1 && words[1].Is("--user") {
		own = 3
	}
	own = min(own, len(words))
	if slices.ContainsFunc(words[:own], func(w argv.Word) bool { return w.Many }) {
		f.Opaque = "an argument before the command may split into several"
	}
	f.start(words[own:])
	f.Stdin = len(f.Commands) == 0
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
		f.start(slices.Concat(argv.Literal("env"), argv.Literal(strings.Fields(o.Value.Text)...), f.Args.Words[o.End:]))
		return
	}
	if f.Args.Has("-P") {
		f.sets(argv.Word{Text: "PATH"})
	}
	words := f.Args.Rest(0)
	if len(words) > 0 && words[0].Is("-") {
		words = words[1:]
	}
	if f.start(f.assignments(words)); len(f.Commands) == 0 {
		f.Class = Read // prints the environment
	}
}

func xargs(f *Facts) {
	words := f.Args.Rest(0)
	if len(words) == 0 {
		f.Class = Read // echoes its input
		return
	}
	o := f.Args.Find("-I", "-J", "--replace")
	switch {
	case o == nil:
		f.start(append(slices.Clone(words), anyWords))
	case o.Value.Open:
		f.Opaque = "its placeholder is not known"
	default:
		placeholder := o.Value.Text
		if placeholder == "" {
			placeholder = "{}"
		}
		words = substitute(words, placeholder, argv.Word{Open: true, Final: true, Many: o.Name == "-J"})
		// A later -L or -n cancels -I, and the input is appended after all.
		if f.Args.Has("-L", "--max-lines", "--max-args") {
			words = append(words, anyWords)
		}
		f.start(words)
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
		out[i].Text = before + value.Text
		out[i].Operand = value.Operand && before == ""
		if !w.Open {
			out[i].Tail = w.Text[strings.LastIndex(w.Text, placeholder)+len(placeholder):]
		}
		out[i].Glob = value.Glob && before == "" && !w.Open && !strings.Contains(w.Text, "..")
	}
	return out
}

func flock(f *Facts) {
	if len(f.Args.Operands) > 0 {
		f.use(Writes, f.Args.Operands[:1])
	}
	if rest := f.Args.Rest(1); len(rest) > 1 && (rest[0].Is("-c") || rest[0].Is("--command")) {
		f.Scripts = append(f.Scripts, rest[1])
		return
	}
	wraps(1)(f)
}

func watch(f *Facts) {
	if f.Args.Has("--exec") {
		wraps(0)(f)
		return
	}
	f.Scripts = append(f.Scripts, argv.Join(f.Args.Rest(0)))
}

func parallel(f *Facts) {
	words := f.Args.Rest(0)
	if end := slices.IndexFunc(words, func(w argv.Word) bool { return strings.HasPrefix(w.Text, ":::") }); end >= 0 {
		words = words[:end]
	}
	line := argv.Join(append(slices.Clone(words), argv.Word{Text: `"$@"`}))
	line.Text = strings.ReplaceAll(line.Text, "{}", `"$1"`)
	f.Scripts = append(f.Scripts, line)
}

// shell reads the arguments of a POSIX shell, whose options may start with a
// plus sign and whose -c is a flag that changes what the first operand means.
func shell(f *Facts) {
	words := f.Args.Words
	var letters strings.Builder
	for len(words) > 0 {
		w := words[0]
		if w.Open || w.Text == "" || w.Text[0] != '-' && w.Text[0] != '+' {
			break
		}
		words = words[1:]
		if w.Text == "-" || w.Text == "--" {
			break
		}
		values := 0
		switch {
		case w.Text == "--version", w.Text == "--help":
			f.Class = Read
			return
		case w.Text == "--rcfile", w.Text == "--init-file":
			f.Class, values = Run, 1
		case !strings.HasPrefix(w.Text, "--"):
			values = strings.Count(w.Text, "o") + strings.Count(w.Text, "O")
			letters.WriteString(w.Text[1:])
		}
		words = words[min(values, len(words)):]
	}
	has := func(letter string) bool { return strings.Contains(letters.String(), letter) }
	if has("i") || has("l") {
		f.MayWrite = true // start-up files run too
	}
	turnsOff := slices.ContainsFunc(f.Args.Words, func(w argv.Word) bool { return strings.HasPrefix(w.Text, "+") })
	switch {
	case has("n") && !has("i") && !turnsOff && (len(words) == 0 || !words[0].MaybeOption() || !words[0].Final):
		f.raise(Read) // only checks the syntax
		if !has("c") && len(words) > 0 {
			f.path(words[0], Reads)
		}
	case has("c") && len(words) > 0:
		f.Scripts = append(f.Scripts, words[0])
	case has("c"):
	case has("s"), len(words) == 0:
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
