package program

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// Inspect returns what the program with a base name does when it is called with args.
func Inspect(name string, args []argv.Word) *Facts {
	p := Lookup(name)
	f := &Facts{Case: Case{Class: p.class, Name: name}, Program: p, Args: p.Syntax.Parse(args), called: name}
	if verb, ok := strings.CutPrefix(name, "git-"); ok {
		f.start(Likely, append(argv.Literal("git", verb), args...))
	}
	f.classify()
	if (f.Class == Network || f.Class == Install || f.Class == Unknown && p != unknown) && f.asksForHelp() {
		f.Class = Run
	}
	for _, o := range f.Args.Options {
		f.option(o)
	}
	f.MayWrite = f.MayWrite || p.writable && f.Args.Stray().Open
	if p.forms == nil {
		f.use(Mentions, f.operands(0))
	}
	matches := func(c pattern) bool { return c.args.Match(&f.Args, false) == argv.Yes }
	for _, form := range p.forms {
		if form.cases == nil || slices.ContainsFunc(form.cases, matches) {
			for _, inspect := range form.inspectors {
				inspect(f)
			}
			break
		}
	}
	return f
}

// classify finds the case that the arguments select, and accounts for those that open words may select.
func (f *Facts) classify() {
	cases := f.Program.cases
	matches, rank := make([]argv.Match, len(cases)), 0
	for i, c := range cases {
		if matches[i] = c.args.Match(&f.Args, c.Class > Run); matches[i] == argv.Yes && c.rank > rank {
			f.Case, rank = f.named(c.Case), c.rank
		}
	}
	if ops := f.Args.Operands; rank == 0 && f.Program.is("verbs") && len(ops) > 0 {
		f.Case, f.OpenName = f.named(Case{f.Class, ops[0].String(), 1, true}), ops[0].Open
	}
	for i, match := range matches {
		c := &cases[i]
		if match == argv.No || match == argv.Yes || c.rank < rank {
			continue
		}
		f.MayWrite = f.MayWrite || c.Class > Read
		if match == argv.Later && f.Class == Unknown && c.Class <= Run {
			f.Class = Write // the expanded command settles it
		}
		if match == argv.Maybe && c.Class > max(Run, f.Class) && (f.Doubt == nil || c.Class > f.Doubt.Class) {
			f.Doubt = new(f.named(c.Case))
		}
	}
}

// named puts the program's name before that of c.
func (f *Facts) named(c Case) Case {
	c.Name = strings.TrimSpace(f.called + " " + c.Name)
	return c
}

// asksForHelp reports whether the command is "PROGRAM --version", or
// "PROGRAM --help" with at most the subcommand that gave it its class.
func (f *Facts) asksForHelp() bool {
	words := f.Args.Words
	return len(words) == 1 && starts(words, "--version", "--help") ||
		len(words) == 2 && f.Size == 1 && f.Class != Unknown && !words[0].Open && words[1].Is("--help")
}

// inspector returns the function that text names in the table, or nil. The table's head
// describes the general ones.
func inspector(text string) func(*Facts) {
	name, arg, _ := strings.Cut(text, " ")
	n, _ := strconv.Atoi(arg)
	if use := slices.Index(useNames, name); use >= 0 {
		return func(f *Facts) { f.use(Use(use), f.operands(n)) }
	}
	return map[string]func(*Facts){
		"none":      func(*Facts) {},
		"copies":    func(f *Facts) { f.toLast(Reads) },
		"moves":     func(f *Facts) { f.toLast(Removes) },
		"wraps":     func(f *Facts) { f.wraps(n) },
		"runs":      func(f *Facts) { f.startFrom(n) },
		"likely":    func(f *Facts) { f.start(Likely, f.Args.Rest(n)) },
		"line":      func(f *Facts) { f.script(argv.Join(f.Args.Rest(n))) },
		"or-shell":  func(f *Facts) { f.Stdin = len(f.Commands)+len(f.Scripts) == 0 },
		"in-shell":  func(f *Facts) { f.InShell = true },
		"opaque":    func(f *Facts) { f.Opaque = arg },
		"may-write": func(f *Facts) { f.MayWrite = true },
		"prints":    func(f *Facts) { f.Class = Read },
		"passes-on": func(f *Facts) { f.Copies = true },
		"unpacks":   func(f *Facts) { f.unpacks(append(f.Args.Values(arg), here)[0]) },
		"scatters":  func(f *Facts) { f.unpacks(anywhere) },
		"hosts":     func(f *Facts) { f.connects(Read, len(f.Args.Operands), arg) },
		"host":      func(f *Facts) { f.connects(Read, 1, "") },
		"in-out":    inOut, "lines": eachLine, "run-verb": subRuns, "sets": setsOperands, "targets": targets,

		// Builtins and shells.
		"alias": alias, "cd": changeDir, "declare": declare, "getopts": getopts, "kill": kill, "set": set,
		"shell": shell, "source": source, "trap": trap, "unset": unset,
		"eval": func(f *Facts) { f.script(argv.Join(skip(f.Args.Words, "--"))) },

		// Wrappers and runners.
		"cargo": cargo, "dotenv": dotenv, "env": env, "flock": flock, "go": goRun, "mise": mise,
		"nodemon": nodemon, "npm": npm, "npx": npx, "parallel": parallel, "python": python, "run-as": runAs, "su": su,
		"runs-script": runsScript, "xargs": xargs, "yarn": yarn,
		"sudo":      func(f *Facts) { f.start(Certain, f.assignments(f.Args.Rest(0))) },
		"cross-env": func(f *Facts) { f.start(Likely, f.assignments(f.Args.Rest(0))) },
		"coverage":  func(f *Facts) { f.module("--module") },
		"uvx":       func(f *Facts) { f.startTool(f.Args.Rest(0)) },

		// Other tools.
		"awk": awk, "cat": cat, "cp": cp, "database": database, "dd": dd, "docker": docker, "fd": fd, "find": find,
		"git": git, "httpie": httpie, "jq": jq, "ln": ln, "rsync": unpacksToLast, "sed": sed, "sysctl": sysctl,
		"tar": tar,
	}[name]
}
