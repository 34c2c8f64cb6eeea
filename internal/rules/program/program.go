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

// table has a row for each program. Its head describes the format, and the tests check it.
//
//go:embed programs.txt
var table string

var classNames = []string{"unknown", "neutral", "read", "write", "run", "git-config", "network", "install", "admin"}

// Program is a row of the table.
type Program struct {
	Syntax argv.Syntax

	class      Class    // when no case matches
	attributes []string // its lines, which are compiled on first use
	compiled   sync.Once

	style, unsafe []string
	cases         []pattern
	forms         []form
	writable      bool // some option writes a file or starts a program
}

// A pattern is a compiled case. Its Name lacks the program's.
type pattern struct {
	Case
	args argv.Pattern
	rank int
}

// A form is an "inspect" line.
type form struct {
	cases      []pattern // none stands for any arguments
	inspectors []func(*Facts)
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
	for _, line := range p.attributes {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch key, scope, _ := strings.Cut(key, " "); key {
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
			p.Syntax.DeclareSub(scope, value)
		case "unsafe":
			p.unsafe = strings.Fields(value)
		case "inspect":
			form := form{cases: p.patterns(Unknown, scope)}
			for text := range strings.SplitSeq(value, ", ") {
				form.inspectors = append(form.inspectors, inspector(text))
			}
			p.forms = append(p.forms, form)
		default:
			p.cases = append(p.cases, p.patterns(Class(slices.Index(classNames, key)), value)...)
		}
	}
}

func (p *Program) is(style string) bool { return slices.Contains(p.style, style) }

// patterns compiles a list of cases.
func (p *Program) patterns(class Class, list string) (patterns []pattern) {
	for text := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		text, exact := strings.CutSuffix(text, "$")
		args, err := p.Syntax.Compile(strings.Fields(text))
		if err != nil {
			panic(fmt.Sprintf("program: case %q: %v", text, err))
		}
		rank := 2*args.Operands + 4*args.Options
		if args.Exact = exact; exact {
			rank++
		}
		c := Case{class, strings.TrimSpace(text), args.Operands + args.Options, args.Operands > 0}
		patterns = append(patterns, pattern{c, args, 100*rank + class.rank()})
	}
	return patterns
}

// Lookup returns what is known of the program with a base name. A version, a
// file system or a target, as in python3.12 or mkfs.ext4, makes no difference.
func Lookup(name string) *Program {
	all := programs()
	p := cmp.Or(all[name], all[Unversioned(name)])
	if stem, _, _ := strings.Cut(name, "."); stem == "mkfs" || stem == "fsck" {
		p = all[stem]
	}
	if family, _, ok := strings.Cut(name, "-"); p == nil && ok {
		p = cmp.Or(all[family+"-*"], all[crossTool().ReplaceAllString(name, "$1")])
	}
	p = cmp.Or(p, unknown)
	p.compiled.Do(p.compile)
	return p
}

// Known reports whether the table has the program.
func Known(name string) bool { return Lookup(name) != unknown }

// crossTool matches a compiler or one of its tools behind a target, as in aarch64-linux-gnu-gcc-12.
var crossTool = text.LazyRegexp(`^(?:\w+-){2,4}(gcc|g\+\+|cc|c\+\+|cpp|clang|gfortran|` +
	`as|ld|ar|nm|ranlib|strip|size|objcopy|objdump|readelf|addr2line|gdb|gcov)(?:-[\d.]+)?$`)

// Unversioned returns "python" for "python3.12". It leaves other names as they
// are, unless they are of a tool that comes in versions: "test1" is not test.
func Unversioned(name string) string {
	stem := strings.TrimRight(name, "0123456789.-")
	if p := programs()[stem]; p != nil && p.class >= Run {
		return stem
	}
	return name
}

// IsBuiltin reports whether bash runs it without starting a program.
func (p *Program) IsBuiltin() bool { return p.is("builtin") }

// OnlyReads reports whether the program changes nothing unless an argument tells it to.
func (p *Program) OnlyReads() bool { return p.class == Read }
