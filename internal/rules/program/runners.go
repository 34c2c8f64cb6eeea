package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// This file follows development tools to the programs that they run.

// python follows "-m module" to the command of that name.
func python(f *Facts) {
	o := f.Args.Find("-m", "-c")
	if o == nil {
		// A script may be a tool's launcher, as in "python /usr/bin/pip install".
		if rest := f.Args.Rest(0); len(rest) > 0 && !rest[0].Open {
			f.start(Namesake, rest)
		}
		return
	}
	// A later -m or -c is the module's own, and must not satisfy a rule.
	f.Args.Options = slices.DeleteFunc(f.Args.Options, func(later argv.Option) bool {
		return (later.Name == "-m" || later.Name == "-c") && later.End > o.End
	})
	f.module("-m")
}

// runsScript holds the script that an interpreter is given to the user's rules.
func runsScript(f *Facts) {
	none := f.Args.Has("--eval", "--print", "--check", "-e", "-E") || f.called == "php" && f.Args.Has("-r", "-l")
	if rest := f.Args.Rest(0); len(rest) > 0 && !rest[0].Open && !none {
		f.start(Fallback, rest)
	}
}

// module starts the command that has the name of the Python module in an option.
func (f *Facts) module(option string) {
	if o := f.Args.Find(option); o != nil {
		name := o.Value
		name.Text = strings.TrimSuffix(strings.TrimSuffix(name.Text, ".__main__"), "._internal")
		f.start(Namesake, append([]argv.Word{name}, f.Args.Words[o.End:]...))
	}
}

// startTool starts the tool that words name, less a version such as "@5".
func (f *Facts) startTool(words []argv.Word) {
	if len(words) == 0 {
		return
	}
	if at := strings.LastIndexByte(words[0].Text, '@'); at > 0 {
		words = slices.Clone(words)
		words[0].Text = words[0].Text[:at]
	}
	f.start(Likely, words)
}

// maxStarts bounds the places at which a runner's command is looked for.
const maxStarts = 32

// startFrom starts a command at the nth operand, for a runner whose options are
// not all declared. An operand that follows an option may be its value, so the
// command may also start at the next one, or after "--".
func (f *Facts) startFrom(n int) {
	a := f.Args
	for i := n; i < len(a.Operands); i++ {
		if i-n == maxStarts {
			f.Opaque = "too many options stand before the command"
			break
		}
		f.startTool(a.Rest(i))
		at := a.Operands[i].Index
		if at == 0 || !strings.HasPrefix(a.Words[at-1].Text, "-") || a.Words[at-1].Is("--") {
			break
		}
	}
}

// subRuns follows a subcommand that runs a program in a project's environment.
func subRuns(f *Facts) {
	switch {
	case f.verb(0, "run", "exec", "x", "dlx"):
		f.startFrom(1)
	case f.verb(0, "tool") && f.verb(1, "run"):
		f.startFrom(2)
	}
}

// mise reads "mise exec [TOOL@VERSION...] -- COMMAND".
func mise(f *Facts) {
	if i := index(f.Args.Words, "--"); i >= 0 {
		f.start(Likely, f.Args.Words[i+1:])
	} else {
		f.startFrom(1)
	}
}

// eachLine follows a tool whose operands are command lines.
func eachLine(f *Facts) {
	for _, o := range f.Args.Operands {
		f.Lines = append(f.Lines, o.Word)
	}
}

func npm(f *Facts) {
	if !f.verb(0, "run") { // which names a script of the project, not a program
		subRuns(f)
	}
	if ops := f.Args.Operands; f.verb(0, "exec", "x") && len(ops) > 1 && !ops[1].Open && !f.Args.Has("--package") {
		f.Local = ops[1].Text
	}
}

// yarn is npm for the tools whose "run" may be left out, and which start a
// program where the project has no script of its name.
func yarn(f *Facts) {
	npm(f)
	switch ops := f.Args.Operands; {
	case f.verb(0, "npm"):
		f.also(ops[1:]...)
	case f.verb(0, "run"):
		f.also(ops[1:]...)
		f.fallsBackTo(f.Args.Rest(1))
	case f.verb(0, "exec") && len(ops) > 1 && strings.ContainsAny(ops[1].Text, " ;&|"):
		f.Lines = append(f.Lines, ops[1].Word)
	case f.verb(0, "workspace") && len(ops) > 2, f.verb(0, "workspaces") && f.verb(1, "foreach") && len(ops) > 2:
		f.start(Likely, append(argv.Literal("yarn"), f.Args.Rest(2)...))
	case len(ops) > 0 && f.Class == Run:
		f.also(append([]argv.Operand{{Word: argv.Word{Text: "run"}}}, ops...)...)
		f.fallsBackTo(f.Args.Rest(0))
	}
}

func (f *Facts) fallsBackTo(words []argv.Word) {
	if len(words) > 0 && !words[0].Open && !strings.Contains(words[0].Text, "/") {
		f.start(Fallback, words)
	}
}

// dotenv reads Python's "dotenv run [OPTION...] COMMAND".
func dotenv(f *Facts) {
	words := f.Args.Rest(1)
	for len(words) > 0 && strings.HasPrefix(words[0].Text, "-") {
		words = words[1:]
	}
	f.start(Likely, words)
}

// nodemon follows --exec, whose line replaces node in front of the operands.
func nodemon(f *Facts) {
	if o := f.Args.Find("--exec"); o != nil {
		words := []argv.Word{o.Value}
		for _, operand := range f.Args.Operands {
			words = append(words, operand.Word)
		}
		f.Lines = append(f.Lines, argv.Join(words))
	}
}

func npx(f *Facts) {
	rest := f.Args.Rest(0)
	if f.Args.Has("--offline") || len(rest) == 0 && len(f.Scripts) == 0 {
		f.Class = Run
	}
	if len(rest) > 0 && !rest[0].Open && !f.Args.Has("--package") {
		f.Local = rest[0].Text
	}
	f.startTool(rest)
}

// goRun takes "go run ./cmd/sinkguard" for that program.
func goRun(f *Facts) {
	if rest := f.Args.Rest(1); len(rest) > 0 && f.verb(0, "run") && !rest[0].Open {
		if pkg, _, _ := strings.Cut(rest[0].Text, "@"); strings.HasSuffix(strings.TrimSuffix(pkg, "/"), "/sinkguard") {
			f.start(Likely, append(argv.Literal("sinkguard"), rest[1:]...))
		}
	}
}

// targets reads each target of a build tool as if it were the first.
func targets(f *Facts) {
	for _, target := range f.operands(1) {
		f.also(target)
	}
}

// cargo drops a leading +toolchain, so that rules find the subcommand.
func cargo(f *Facts) {
	if words := f.Args.Words; len(words) > 0 && strings.HasPrefix(words[0].Text, "+") {
		f.start(Likely, append(argv.Literal("cargo"), words[1:]...))
	}
}

// docker also reads "docker container rm" in its short form.
func docker(f *Facts) {
	short := slices.Clone(f.operands(1))
	if f.verb(1, "remove") {
		short[0].Text = "rm"
	}
	f.also(short...)
}
