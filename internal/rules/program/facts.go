package program

import (
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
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

var useNames = []string{"mentions", "lists", "reads", "writes", "removes", "saves"}

// Path is an argument that names a file.
type Path struct {
	argv.Word
	Use  Use
	From []argv.Operand // if it is a directory, the files that are put into it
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
	Fallback      // a project's script, or else that program: only the user's rules go by it
)

// Assignment is a variable that a command sets.
type Assignment struct{ Name, Value argv.Word }

// Case is one form of a program that the tables know, such as "git push".
type Case struct {
	Class Class
	Name  string
	Size  int  // words after the program's name
	Verb  bool // one of them is an operand, such as a subcommand
}

// Facts is what one command does.
type Facts struct {
	Case
	Program *Program
	Args    argv.Args

	// Also holds other lists of operands that ask for the same work, as "deploy"
	// does in "mvn clean deploy". Only rules that restrict go by them.
	Also [][]argv.Operand

	OpenName  bool  // Name holds a word that is not known yet
	Doubt     *Case // a stricter case that a word which is never judged again may select
	MayWrite  bool  // needs write access all the same: an open word may make it write, or it tests for that access
	GitConfig bool  // writes git's configuration besides what its class says
	Tracks    bool  // of git's configuration it writes only what git keeps of a branch, such as its upstream
	Copies    bool  // passes its standard input on as it is, to its output and the paths that it saves
	InShell   bool  // its inner commands run in the calling shell

	// Drastic has the options, each after a space, with which the command destroys what is not on this
	// machine. An approval of the plain command does not cover them.
	Drastic string

	// Loopback is set if a network client names no host but loopback. It is the
	// class of what else the command does.
	Loopback Class
	// MaybeLoopback is the same for a client with a host that the expanded command will show.
	MaybeLoopback Class

	Commands []Inner
	Scripts  []argv.Word // command lines that it has a shell run
	Lines    []argv.Word // the same, where a program is only [Likely]
	File     []argv.Word // a shell script that it runs, and its arguments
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
	InPlace   bool        // changes files in its directory without naming them
	Unpacks   *argv.Word  // a directory in which it may create symlinks that it does not name
	Links     bool        // what it makes of each [Path.From] is a link

	called                      string // the program's base name
	raisedFromRead, raisedToRun bool
}

// Starts reports whether the command starts others that are named in its arguments.
func (f *Facts) Starts() bool {
	return len(f.Commands)+len(f.Scripts)+len(f.Lines) > 0 || f.File != nil || f.Stdin || f.Opaque != ""
}

// Inert reports whether the command itself runs no other code, reaches no
// network and writes no file but those that it saves. What a wrapper starts is
// a command of its own.
func (f *Facts) Inert() bool {
	if f.MayWrite || f.GitConfig || f.Doubt != nil || f.Loopback != Unknown || f.Name == "getent" {
		return false
	}
	return f.Class == Neutral || !f.Starts() && (f.Class == Read || f.Class == Write && f.Copies)
}

// NamesFiles reports whether each file that the command changes has a path that starts with one of Paths.
func (f *Facts) NamesFiles() bool {
	return f.Class == Write && !f.MayWrite && !f.Links && f.Unpacks == nil && f.Program.is("names-files")
}

// RunsCode reports whether an argument makes the program run code that
// [Facts.Commands] does not list, whatever its class.
func (f *Facts) RunsCode() bool { return f.raisedToRun || namesHelper(f.called, f.Args.Words) }

// operands returns the operands from the nth on.
func (f *Facts) operands(n int) []argv.Operand { return f.Args.Operands[min(n, len(f.Args.Operands)):] }

// verb reports whether operand i is known to be one of names.
func (f *Facts) verb(i int, names ...string) bool {
	return i < len(f.Args.Operands) && slices.ContainsFunc(names, f.Args.Operands[i].Is)
}

func (f *Facts) raise(c Class) {
	f.raisedToRun = f.raisedToRun || c == Run
	if c.rank() > f.Class.rank() {
		if f.Class == Read {
			f.Size++ // it took an argument to make this more than a read
			f.raisedFromRead = true
		}
		f.Class = c
	}
}

func (f *Facts) start(kind Kind, words []argv.Word) {
	if len(words) > 0 {
		f.Commands = append(f.Commands, Inner{words, kind})
	}
}

func (f *Facts) script(line argv.Word) { f.Scripts = append(f.Scripts, line) }

func (f *Facts) also(operands ...argv.Operand) { f.Also = append(f.Also, operands) }

// implies adds options that the arguments amount to, so that rules find them.
func (f *Facts) implies(names ...string) {
	for _, name := range names {
		f.Args.Options = append(f.Args.Options, argv.Option{Name: name})
	}
}

func (f *Facts) path(w argv.Word, u Use) { f.Paths = append(f.Paths, Path{Word: w, Use: u}) }

func (f *Facts) use(u Use, operands []argv.Operand) {
	for _, o := range operands {
		f.path(o.Word, u)
	}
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
		f.script(o.Value)
	case argv.Program:
		f.start(Certain, []argv.Word{o.Value, anyWords})
	case argv.Name:
		f.sets(o.Value)
	case argv.Setting:
		f.assignments([]argv.Word{o.Value})
	case argv.Flag:
		f.path(o.Value, Mentions)
	}
}

// anyWords stands for arguments that a program makes up as it runs.
var anyWords = argv.Word{Open: true, Many: true, Final: true}

// index returns the position of the first word that is known to be one of texts, or -1.
func index(words []argv.Word, texts ...string) int {
	return slices.IndexFunc(words, func(w argv.Word) bool { return slices.ContainsFunc(texts, w.Is) })
}

// starts reports whether the first of words is known to be one of texts.
func starts(words []argv.Word, texts ...string) bool {
	return index(words[:min(1, len(words))], texts...) == 0
}

// skip returns words without the first, if that is text.
func skip(words []argv.Word, text string) []argv.Word {
	if starts(words, text) {
		return words[1:]
	}
	return words
}

// until returns the words before the first that is text, or all of them.
func until(words []argv.Word, text string) []argv.Word {
	if i := index(words, text); i >= 0 {
		return words[:i]
	}
	return words
}
