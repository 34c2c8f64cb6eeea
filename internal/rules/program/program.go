// Package program holds what is known of each program: how it reads its
// arguments, what it does with them, and which other commands it starts. It
// states facts and gives no verdicts.
package program

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// table has a row for each program. Its head describes the format.
//
//go:embed programs.txt
var table string

var classNames = []string{"unknown", "neutral", "read", "write", "run", "git-config", "network", "install", "admin"}

// Program is a row of the table.
type Program struct {
	Syntax *argv.Syntax

	class      Class    // when no case matches
	attributes []string // its lines, which are compiled on first use
	compiled   sync.Once

	style, unsafe []string
	cases         []casePattern
	inspect       []func(*Facts)
	writable      bool // some option writes a file or starts a program
}

type casePattern struct {
	Case
	argv.Pattern
	rank int
}

var unknown = &Program{}

// programs holds the rows by name.
var programs = sync.OnceValue(func() map[string]*Program {
	all := make(map[string]*Program, 1024)
	var row *Program
	for line := range strings.Lines(strings.ReplaceAll(table, "\n\t\t", " ")) {
		if line[0] == '\t' {
			row.attributes = append(row.attributes, line)
		} else if class, names, ok := strings.Cut(line, ":"); ok && line[0] != '#' {
			row = &Program{class: Class(slices.Index(classNames, class))}
			for name := range strings.FieldsSeq(names) {
				all[name] = row
			}
		}
	}
	return all
})

func (p *Program) compile() {
	p.Syntax, p.inspect = &argv.Syntax{}, []func(*Facts){each(Mentions)}
	for _, line := range p.attributes {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch key, verbs, _ := strings.Cut(key, " "); key {
		case "style":
			p.style = strings.Fields(value)
			p.Syntax.Ordered, p.Syntax.Complete = p.is("ordered"), p.is("complete")
			p.Syntax.SingleDash = p.is("single-dash")
		case "options":
			p.writable = strings.ContainsAny(value, ">!^")
			p.Syntax.Declare(value)
		case "aliases":
			p.Syntax.Alias(value)
		case "sub":
			p.Syntax.DeclareSub(verbs, value)
		case "unsafe":
			p.unsafe = strings.Fields(value)
		case "inspect":
			p.inspect = nil
			for name := range strings.FieldsSeq(value) {
				p.inspect = append(p.inspect, inspectors()[name])
			}
		default:
			for text := range strings.SplitSeq(value, ",") {
				p.addCase(Class(slices.Index(classNames, key)), text)
			}
		}
	}
}

func (p *Program) is(style string) bool { return slices.Contains(p.style, style) }

func (p *Program) addCase(class Class, text string) {
	text, exact := strings.CutSuffix(text, "$")
	words := strings.Fields(text)
	pattern, err := p.Syntax.Compile(words)
	if err != nil || class < 0 {
		panic(fmt.Sprintf("program: case %q of class %d: %v", text, class, err))
	}
	operands, options := pattern.Size()
	rank := 2*operands + 4*options
	if pattern.Exact = exact; exact {
		rank++
	}
	c := Case{class, strings.Join(words, " "), operands + options, operands > 0}
	p.cases = append(p.cases, casePattern{c, pattern, 100*rank + class.rank()})
}

// Lookup returns what is known of the program with a base name. A version, a
// file system or a target, as in python3.12 or mkfs.ext4, makes no difference.
func Lookup(name string) *Program {
	all := programs()
	p := all[name]
	if stem, _, _ := strings.Cut(name, "."); stem == "mkfs" || stem == "fsck" {
		p = all[stem]
	} else if p == nil {
		p = all[Unversioned(name)]
	}
	if family, _, ok := strings.Cut(name, "-"); p == nil && ok {
		p = cmp.Or(all[family+"-*"], all[crossTool().ReplaceAllString(name, "$1")])
	}
	p = cmp.Or(p, unknown)
	p.compiled.Do(p.compile)
	return p
}

// Known reports whether the tables have the program.
func Known(name string) bool { return Lookup(name) != unknown }

// crossTool matches a compiler or one of its tools behind a target, as in aarch64-linux-gnu-gcc-12.
var crossTool = text.LazyRegexp(`^(?:\w+-){2,4}(gcc|g\+\+|cc|c\+\+|cpp|clang|gfortran|` +
	`as|ld|ar|nm|ranlib|strip|size|objcopy|objdump|readelf|addr2line|gdb|gcov)(?:-[\d.]+)?$`)

// Unversioned returns "python" for "python3.12". It leaves other names as they
// are, unless they are of a tool that comes in versions: "test1" is not test.
func Unversioned(name string) string {
	if stem := strings.TrimRight(name, "0123456789.-"); stem != name {
		if p := programs()[stem]; p != nil && p.class >= Run {
			return stem
		}
	}
	return name
}

// IsBuiltin reports whether bash runs it without starting a program.
func (p *Program) IsBuiltin() bool { return p.is("builtin") }

// OnlyReads reports whether the program changes nothing unless an argument tells it to.
func (p *Program) OnlyReads() bool { return p.class == Read }

// Inspect returns what the program does when it is called by name with args.
func (p *Program) Inspect(name string, args []argv.Word) *Facts {
	f := &Facts{Args: p.Syntax.Parse(args), IsBuiltin: p.IsBuiltin(), syntax: p.Syntax}
	f.Class, f.Name = p.class, name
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
	for _, inspect := range p.inspect {
		inspect(f)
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
	matches, rank := make([]argv.Match, len(p.cases)), 0
	for i := range p.cases {
		c := &p.cases[i]
		if matches[i] = c.Match(f.Args, c.Class > Run); matches[i] == argv.Yes && c.rank > rank {
			f.Case, rank = c.named(name), c.rank
		}
	}
	if rank == 0 && p.is("verbs") && len(f.Args.Operands) > 0 {
		f.Name, f.Size, f.Verb = name+" "+f.Args.Operands[0].String(), 1, true
		f.OpenName = f.Args.Operands[0].Open
	}
	for i, match := range matches {
		d := &p.cases[i]
		if match == argv.No || match == argv.Yes || d.rank < rank {
			continue
		}
		f.MayWrite = f.MayWrite || d.Class > Read
		if match == argv.Later && f.Class == Unknown && d.Class <= Run {
			f.Class = Write // the expanded command settles it
		}
		if match == argv.Maybe && d.Class > max(Run, f.Class) && (f.Doubt == nil || d.Class > f.Doubt.Class) {
			f.Doubt = new(d.named(name))
		}
	}
}

func (c *casePattern) named(program string) Case {
	return Case{c.Class, strings.TrimSpace(program + " " + c.Name), c.Case.Size, c.Verb}
}
