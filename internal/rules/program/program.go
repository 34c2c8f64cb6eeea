// Package program holds what is known of each program: how it reads its
// arguments, what it does with them, and which other commands it starts. It
// states facts and gives no verdicts.
package program

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// entry is one row of the tables.
type entry struct {
	names   string // separated by spaces; "llvm-*" takes in a family
	class   Class  // when no case matches
	options string // see [argv.Declare]
	style   style
	sub     map[string]string // the options of subcommands, whose names may be several
	aliases string            // other names of subcommands, as "i,add,install": the last is the name

	// unsafe lists options that write a file or run code, beyond those that a role
	// or inspect shows. A closing "*" matches any rest, and a closing "/" asks for
	// a path as the value. Only [Scan] uses it.
	unsafe string

	// cases maps a class to patterns, separated by commas, in the form of a
	// rule without its program. A closing "$" admits no further operand. The
	// most specific match wins, and the strictest of those.
	cases map[Class]string

	// inspect adds what the options and cases cannot say. Without it, each
	// operand may be a path.
	inspect func(*Facts)
}

type style int

const (
	ordered    style = 1 << iota // options end at the first operand
	singleDash                   // -name is one option
	complete                     // undeclared options take no value
	verbs                        // its first operand is a subcommand, also one that no case names
)

// Program is a compiled row of the tables.
type Program struct {
	entry
	Syntax   *argv.Syntax
	patterns []casePattern
	writable bool // some option writes a file or starts a program
}

type casePattern struct {
	Case
	argv.Pattern
	rank int
}

var programs = sync.OnceValue(func() map[string]func() *Program {
	all := map[string]func() *Program{}
	for _, e := range slices.Concat(builtins, wrappers, textTools, fileTools, gitTools, devTools, networkTools,
		unclassified, systemTools) {
		compiled := sync.OnceValue(e.compile)
		for _, name := range strings.Fields(e.names) {
			if all[name] != nil {
				panic("program: two rows for " + name)
			}
			all[name] = compiled
		}
	}
	return all
})

var unknown = entry{}.compile()

func (e entry) compile() *Program {
	p := &Program{entry: e, Syntax: argv.Declare(e.options), writable: strings.ContainsAny(e.options, ">!^")}
	p.Syntax.Ordered = e.style&ordered != 0
	p.Syntax.SingleDash = e.style&singleDash != 0
	p.Syntax.Complete = e.style&complete != 0
	p.Syntax.Alias(e.aliases)
	if e.sub != nil {
		p.Syntax.Sub = map[string]*argv.Syntax{}
	}
	for names, options := range e.sub {
		for _, name := range strings.Fields(names) {
			p.Syntax.Sub[name] = argv.Declare(options)
		}
	}
	for _, class := range slices.Sorted(maps.Keys(e.cases)) {
		for text := range strings.SplitSeq(e.cases[class], ",") {
			text, exact := strings.CutSuffix(text, "$")
			words := strings.Fields(text)
			pattern, err := p.Syntax.Compile(words)
			if err != nil {
				panic(fmt.Sprintf("program: case %q of %s: %v", text, e.names, err))
			}
			pattern.Exact = exact
			operands, options := pattern.Size()
			rank := 2*operands + 4*options
			if exact {
				rank++
			}
			c := Case{class, strings.Join(words, " "), operands + options, operands > 0}
			p.patterns = append(p.patterns, casePattern{c, pattern, 100*rank + class.rank()})
		}
	}
	return p
}

// Lookup returns what is known of the program with a base name. A version, a
// file system or a target, as in python3.12 or mkfs.ext4, makes no difference.
func Lookup(name string) *Program {
	all := programs()
	if p := all[name]; p != nil {
		return p()
	}
	if stem, _, _ := strings.Cut(name, "."); stem == "mkfs" || stem == "fsck" {
		return all[stem]()
	}
	if p := all[Unversioned(name)]; p != nil {
		return p()
	}
	if family, _, ok := strings.Cut(name, "-"); ok && all[family+"-*"] != nil {
		return all[family+"-*"]()
	}
	if m := crossTool().FindStringSubmatch(name); m != nil {
		return all[m[1]]()
	}
	return unknown
}

// Known reports whether the tables have the program.
func Known(name string) bool { return Lookup(name) != unknown }

// crossTool matches a compiler or one of its tools behind a target, as in aarch64-linux-gnu-gcc-12.
var crossTool = text.LazyRegexp(`^(?:\w+-){2,4}(gcc|g\+\+|cc|c\+\+|cpp|clang|gfortran|as|ld|ar|nm|ranlib|strip|size|objcopy|objdump|readelf|addr2line|gdb|gcov)(?:-[\d.]+)?$`)

// Unversioned returns "python" for "python3.12". It leaves other names as they
// are, unless they are of a tool that comes in versions: "test1" is not test.
func Unversioned(name string) string {
	if stem := strings.TrimRight(name, "0123456789.-"); stem != name {
		if p := programs()[stem]; p != nil && p().class >= Run {
			return stem
		}
	}
	return name
}

// OnlyReads reports whether the program changes nothing unless an argument tells it to.
func (p *Program) OnlyReads() bool { return p.class == Read }

// Inspect returns what the program does when it is called by name with args.
func (p *Program) Inspect(name string, args []argv.Word) *Facts {
	f := &Facts{Case: Case{Class: p.class, Name: name}, Args: p.Syntax.Parse(args), IsBuiltin: builtinNames()[name]}
	if verb, ok := strings.CutPrefix(name, "git-"); ok {
		f.startAs(Likely, append(argv.Literal("git", verb), args...))
	}
	p.classify(f, name)
	if (f.Class == Network || f.Class == Install || f.Class == Unknown && p != unknown) && f.asksForHelp() {
		f.Class = Run
	}
	for _, o := range f.Args.Options {
		f.option(o)
	}
	if _, stray := f.Args.Stray(); stray && p.writable {
		f.MayWrite = true
	}
	if p.inspect != nil {
		p.inspect(f)
	} else {
		f.use(Mentions, f.Args.Operands)
	}
	return f
}

// asksForHelp reports whether the command is "PROGRAM --version", or
// "PROGRAM --help" with at most the subcommand that gave it its class.
func (f *Facts) asksForHelp() bool {
	switch words := f.Args.Words; len(words) {
	case 1:
		return words[0].Is("--version") || words[0].Is("--help")
	case 2:
		return f.Size == 1 && f.Class != Unknown && !words[0].Open && words[1].Is("--help")
	}
	return false
}

func (p *Program) classify(f *Facts, name string) {
	type doubt struct {
		*casePattern
		match argv.Match
	}
	var doubts []doubt
	rank := 0
	for i := range p.patterns {
		c := &p.patterns[i]
		switch m := c.Match(f.Args, c.Class > Run); {
		case m == argv.Yes && c.rank > rank:
			f.Case, rank = c.named(name), c.rank
		case m == argv.Later, m == argv.Maybe:
			doubts = append(doubts, doubt{c, m})
		}
	}
	if rank == 0 && p.style&verbs != 0 && len(f.Args.Operands) > 0 {
		f.Name, f.Size, f.Verb = name+" "+f.Args.Operands[0].String(), 1, true
		f.OpenName = f.Args.Operands[0].Open
	}
	for _, d := range doubts {
		if d.rank < rank {
			continue
		}
		f.MayWrite = f.MayWrite || d.Class > Read
		if d.match == argv.Later && f.Class == Unknown && d.Class <= Run {
			f.Class = Write // the expanded command settles it
		}
		if d.match == argv.Maybe && d.Class > max(Run, f.Class) && (f.Doubt == nil || d.Class > f.Doubt.Class) {
			c := d.named(name)
			f.Doubt = &c
		}
	}
}

func (c *casePattern) named(program string) Case {
	return Case{c.Class, strings.TrimSpace(program + " " + c.Name), c.Case.Size, c.Verb}
}
