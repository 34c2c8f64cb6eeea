package policy

import (
	"cmp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// judge holds the state of one judgement.
type judge struct {
	*Policy
	report
	shell

	expanded bool // the words are expanded, and the command is about to run
	timed    bool // the keyword "time" has been seen
	changes  bool // something may change a file
	depth    int  // of commands started by commands
	commands int  // judged so far
	globbed  int  // directory entries read for patterns
	budget   int  // what is left of fullBudget

	minKind program.Kind // names in the current line are at most this certain

	searchPath string    // the PATH on which programs are looked for; empty if unknown
	addedPath  []string  // directories that may be on PATH by now, if what they hold would ask
	missing    []missing // asks for programs that do not exist yet
	programs   bool      // some command is no builtin
	setsPath   bool      // some program may be looked for on another PATH

	// localURL is set once a variable names loopback. A host that comes from one is then likely to, and
	// is left to be judged once it is expanded.
	localURL bool

	// known has the variables whose values can be relied on, unless setsKnown turns out true.
	known     argv.Reader
	setsKnown bool

	kept     map[string]string       // the functions of earlier scripts
	inKept   bool                    // the body of one of them is being judged
	bodies   map[string]*syntax.Stmt // of the functions declared so far and not yet exported
	exported map[string]bool         // functions that a new shell may inherit
	files    *scriptFiles            // shared with the judges of those files

	links
}

// shell is what is known of the shell that runs the part being judged.
type shell struct {
	dir    string // empty if unknown
	unsure bool   // dir holds only if the current && or || list ran to here
	flow

	// noRecheck is set where no command is judged again after expansion, as inside "sh -c".
	noRecheck bool

	// child is set in a new shell, which has only the functions that were exported.
	child bool

	// functions holds the declared functions, and whether each surely is defined by now.
	functions map[string]bool
}

// flow is the part of [shell] that lasts until the end of a statement.
type flow struct {
	conditional bool // it may not run
	unordered   bool // it may run after what follows it in the script
	stdin       input

	// stdout keeps the size of the largest literal text that is printed. It is
	// nil where the output can reach no file.
	stdout *int
}

type input struct {
	fed     bool       // something may arrive on it
	text    *argv.Word // all of it, from a here-document
	literal int        // how many of its bytes the script spells out
}

func (p *Policy) newJudge(sh Shell) *judge {
	j := &judge{Policy: p, budget: fullBudget, searchPath: sh.Path, kept: sh.Functions, files: &scriptFiles{}}
	j.Verdict, j.Commands = Allow, []Part{}
	j.dir, j.noRecheck = p.root, p.noListener
	j.dir = j.abs(cmp.Or(sh.Dir, "."))
	return j
}

func (j *judge) decision() Decision {
	j.settleMissing()
	j.settleWrites()
	j.ReadOnly = j.profile.readOnly || !j.changes && j.Verdict == Allow && j.mode != Remote
	return j.Decision
}

// cannotFollow records a command that starts something unknown. No allow covers it.
func (j *judge) cannotFollow(command, why string) {
	j.changes, j.RunsCode, j.setsPath = true, true, true
	j.add(command, j.unknowable(command, why))
}

// mayHideCommand records text that rarely runs a command, but can. Where programs
// are judged as they start, that is soon enough.
func (j *judge) mayHideCommand(text, why string) {
	if j.changes = true; j.noRecheck {
		j.cannotFollow(text, why)
	} else {
		j.active(text, "expansion")
	}
}

// unknowable builds the finding on a command that starts something unknown.
func (j *judge) unknowable(command, why string) finding {
	what := "`" + command + "`"
	if j.mode == Remote || strings.HasPrefix(command, "…") { // such a text does not show which command is meant
		what = "the command line"
	}
	f := doubt(command, "What "+what+" runs cannot be known in advance: "+why+".",
		"Write the command out, with the program's name as plain text.")
	if j.fallback == Deny || j.strictRemote() {
		f.Verdict = Deny
	}
	return f
}

func (j *judge) reader() argv.Reader {
	if j.child {
		return argv.Reader{Final: true}
	}
	return argv.Reader{Tilde: j.known.Home, Home: j.known.Home, Temp: j.known.Temp, Final: j.noRecheck}
}

// fields appends the arguments that w expands to. Braces multiply them, so the extra ones are paid for.
func (j *judge) fields(words []argv.Word, w *syntax.Word) []argv.Word {
	if j.budget < 0 {
		return words
	}
	before := len(words)
	words = j.reader().Fields(words, w)
	words = append(words, j.guardedMatches(w, words[before:])...)
	j.charge(wordCost * max(0, len(words)-before-2))
	return words
}

const (
	maxDepth    = 32 // commands that stand behind one another
	maxCommands = 20_000
)

// Work is paid for from one budget, in units of one byte of nested script.
const (
	fullBudget = 4 * maxScript
	wordCost   = 32   // of each word of a command, and of making one from braces
	nameCost   = 16   // of each name along a path that is looked up on disk
	searchCost = 1024 // of reading a file, such as git's index

	argumentAllowance = 64 * nameCost
)

const (
	tooDeep = "The script nests too deeply, or has too many words or paths, to be judged."
	tooLong = "The script is %d bytes, and the limit is 1 MiB."
)

// charge takes n from the budget, and refuses the script once it runs out.
func (j *judge) charge(n int) bool {
	if j.budget >= 0 && (n > j.budget || j.depth > maxDepth) {
		j.overLimit(tooDeep)
	}
	j.budget -= n
	return j.budget >= 0
}

func (j *judge) overLimit(detail string) {
	j.budget = -1
	j.refuse("", Limit, detail, "Simplify it, send it in several calls, or save it to a file and run that.")
}

// chargePath reports whether the budget covers looking a path up. Each name in it is
// looked up by the whole path that leads to it.
func (j *judge) chargePath(full string) bool {
	return j.charge(strings.Count(full, "/") * (nameCost + len(full)/64))
}

// put sets a key in a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
