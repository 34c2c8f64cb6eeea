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

	"github.com/sinkguard/sinkguard/shellexec/policy/internal/argv"
)

// Class is the most that a command can do, least first.
type Class int

// The classes.
const (
	Unknown   Class = iota // not in the tables; ranks just above Run
	Neutral                // only starts other commands, or steers the shell
	Read                   // changes no file
	Write                  // changes files
	Run                    // runs code: an interpreter, or a build or test tool
	GitConfig              // writes git's configuration
	Network                // a network client
	Install                // downloads and installs packages
	Admin                  // gains privilege or administers the system
)

func (c Class) rank() int {
	if c == Unknown {
		return 2*int(Run) + 1
	}
	return 2 * int(c)
}

// Use is what a command does with a path.
type Use int

// The uses of a path.
const (
	Mentions Use = iota // the word may not be a path at all
	Lists               // sees its name, size or kind, but not what it holds
	Reads
	Writes
	Removes // or moves away
	Saves   // writes as a redirection does
)

// Path is an argument that names a file.
type Path struct {
	argv.Word
	Use  Use
	From []argv.Operand // if it is a folder, the files that are put into it
}

// Inner is a command that another one starts.
type Inner struct {
	Words []argv.Word
	Kind  Kind
}

// Kind is how sure it is that a name means the program of that name.
type Kind int

// The kinds of name. For all but the first, being unknown does not count against it.
const (
	Certain  Kind = iota
	Likely        // a project's tool, or else that program
	Namesake      // a module or a file, which may share the name by chance
)

// Assignment is a variable that a command sets.
type Assignment struct{ Name, Value argv.Word }

// Case is one form of a program that the tables know, such as "git push".
type Case struct {
	Class Class
	Name  string
	Size  int // words after the program's name
}

// Facts is what one command does.
type Facts struct {
	Case
	Args *argv.Args

	OpenName  bool  // Name holds a word that is not known yet
	Doubt     *Case // a stricter case that a word which is never judged again may select
	MayWrite  bool  // needs write access all the same: an open word may make it write, or it tests for that access
	GitConfig bool  // writes git's configuration besides what its class says
	Copies    bool  // passes its standard input on as it is, to its output and the paths that it saves
	Builtin   bool  // its inner commands run in the calling shell

	// Loopback is set if a network client names no host but loopback. It is the
	// class of what else the command does.
	Loopback Class

	Commands []Inner
	Scripts  []argv.Word // command lines that it has a shell run
	File     *argv.Word  // a shell script that it runs
	Stdin    bool        // runs its standard input as a shell script
	Opaque   string      // why what it starts cannot be followed
	Local    string      // a tool that it downloads unless node_modules has it

	// Interprets is set for sed and awk, whose arguments hold a program. Outputs
	// are the files that it is known to write, which no option or operand names.
	Interprets bool
	Outputs    []argv.Word

	Assigns   []Assignment
	Functions []string // names that it makes callable
	Exports   []string // functions that it hands to the shells started later
	Paths     []Path
	Dirs      []argv.Word // directories that it changes to first, in order
	Moves     bool        // changes the calling shell's directory, to the last of Dirs

	raisedToRun bool
}

// Starts reports whether the command starts others that are named in its arguments.
func (f *Facts) Starts() bool {
	return len(f.Commands)+len(f.Scripts) > 0 || f.File != nil || f.Stdin || f.Opaque != ""
}

// Inert reports whether the command itself runs no other code, reaches no
// network and writes no file but those that it saves. What a wrapper starts is
// a command of its own.
func (f *Facts) Inert() bool {
	switch {
	case f.MayWrite, f.GitConfig, f.Doubt != nil, f.Loopback != Unknown, f.Name == "getent":
		return false
	case f.Class == Neutral:
		return true
	}
	return !f.Starts() && (f.Class == Read || f.Class == Write && f.Copies)
}

func (f *Facts) raise(c Class) {
	f.raisedToRun = f.raisedToRun || c == Run
	if c.rank() > f.Class.rank() {
		if f.Class == Read {
			f.Size++ // it took an argument to make this more than a read
		}
		f.Class = c
	}
}

func (f *Facts) start(words []argv.Word) { f.startAs(Certain, words) }

func (f *Facts) startAs(kind Kind, words []argv.Word) {
	if len(words) > 0 {
		f.Commands = append(f.Commands, Inner{words, kind})
	}
}

func (f *Facts) path(w argv.Word, u Use) { f.Paths = append(f.Paths, Path{Word: w, Use: u}) }

func (f *Facts) use(u Use, operands []argv.Operand) {
	for _, o := range operands {
		f.path(o.Word, u)
	}
}

// entry is one row of the tables.
type entry struct {
	names   string // separated by spaces
	class   Class  // when no case matches
	options string // see [argv.Declare]
	style   style
	sub     map[string]string // the options of subcommands, whose names may be several
	aliases string            // other names of subcommands, as "i,add,install": the last is the name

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
	for _, e := range slices.Concat(builtins, wrappers, textTools, fileTools, gitTools, devTools, networkTools, systemTools) {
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
			c := Case{class, strings.Join(words, " "), operands + options}
			p.patterns = append(p.patterns, casePattern{c, pattern, 100*rank + class.rank()})
		}
	}
	return p
}

// Lookup returns what is known of the program with a base name. A version or a
// file system after the name, as in python3.12 or mkfs.ext4, makes no difference.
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
	return unknown
}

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
	f := &Facts{Case: Case{Class: p.class, Name: name}, Args: p.Syntax.Parse(args)}
	if verb, ok := strings.CutPrefix(name, "git-"); ok {
		f.startAs(Likely, append(argv.Literal("git", verb), args...))
	}
	p.classify(f, name)
	if (f.Class == Network || f.Class == Install || f.Class == Unknown && p != unknown) && len(args) == 1 && (args[0].Is("--version") || args[0].Is("--help")) {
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
		f.Name, f.Size = name+" "+f.Args.Operands[0].String(), 1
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
	return Case{c.Class, strings.TrimSpace(program + " " + c.Name), c.Case.Size}
}

func (f *Facts) option(o argv.Option) {
	if o.Value.Is("") {
		return
	}
	switch o.Role {
	case argv.Input:
		f.path(o.Value, Reads)
	case argv.Output:
		f.path(o.Value, Writes)
		f.raise(Write)
	case argv.Dir:
		f.Dirs = append(f.Dirs, o.Value)
	case argv.Script:
		f.Scripts = append(f.Scripts, o.Value)
	case argv.Program:
		f.start([]argv.Word{o.Value, anyWords})
	case argv.Flag:
		f.path(o.Value, Mentions)
	case argv.Text:
	}
}

// anyWords stands for arguments that a program makes up as it runs.
var anyWords = argv.Word{Open: true, Many: true, Final: true}
