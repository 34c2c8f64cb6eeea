package policy

import (
	"cmp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// judge holds the state of one judgement.
type judge struct {
	*Policy
	report
	shell

	expanded bool // the words are expanded, and the command is about to run
	changes  bool // something may change a file
	depth    int  // of commands started by commands
	branches int  // conditions that the current command depends on
	commands int  // judged so far
	globbed  int  // directory entries read for patterns
	budget   int  // what is left of fullBudget

	minKind program.Kind // names in the current line are at most this certain

	searchPath string    // the PATH on which programs are looked for; empty if unknown
	missing    []finding // asks for programs that do not exist yet
	programs   bool      // some command is no builtin

	// known holds the variables whose values can be relied on, unless setsKnown turns out true.
	known     map[string]string
	setsKnown bool

	// kept holds the functions of earlier scripts. A definition is emptied once judged.
	kept   map[string]string
	inKept bool // the body of one of them is being judged

	accesses map[string]workspace.Access
	removed  map[string]bool         // paths in the workspace that an earlier command removes
	copied   map[string]string       // the source of each path that an earlier command fills; "" for a link
	found    map[string]string       // programs on PATH
	files    *scriptFiles            // shared with the judges of those files
	bodies   map[string]*syntax.Stmt // of the functions declared so far and not yet exported
	exported map[string]bool         // functions that a new shell may inherit
}

// shell is what is known of the shell that runs the part being judged.
type shell struct {
	dir    string // empty if unknown
	unsure bool   // dir holds only if the current && or || list ran to here
	streams

	// noRecheck is set where no command is judged again after expansion, as
	// inside "sh -c".
	noRecheck bool

	// child is set in a new shell, which has only the functions that were exported.
	child bool

	// functions holds the declared functions, and whether each surely is defined by now.
	functions map[string]bool
}

func (p *Policy) newJudge(dir string) *judge {
	j := &judge{Policy: p, budget: fullBudget}
	j.Verdict, j.Commands = Allow, []Part{}
	j.dir, j.noRecheck = p.root, p.noListener
	j.dir = j.abs(cmp.Or(dir, "."))
	return j
}

func (j *judge) decision() Decision {
	j.settleMissing()
	j.ReadOnly = j.profile.readOnly || !j.changes && j.Verdict == Allow && j.mode != Remote
	return j.Decision
}

func (j *judge) refuse(reason Reason, text, detail, suggestion string) {
	j.add(finding{Part: Part{Command: show(text), Verdict: Deny, Detail: detail}, reason: reason,
		suggestion: suggestion})
}

// cannotFollow records a command that starts something unknown. No allow covers it.
func (j *judge) cannotFollow(text, why string) {
	j.changes, j.RunsCode = true, true
	j.add(j.unknowable(text, why))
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

// checkReading records a script that bash may read differently from the parser.
func (j *judge) checkReading(s *script) {
	if s.ambiguity != "" && !j.strictRemote() {
		j.mayHideCommand(show(s.src), "bash may read "+s.ambiguity+" differently from the policy's parser")
	}
}

// unknowable builds the finding on a command that starts something unknown.
func (j *judge) unknowable(text, why string) finding {
	f := finding{
		Part: Part{Command: text, Verdict: Ask, Rule: text, Unknown: true,
			Detail: "What `" + text + "` runs cannot be known in advance: " + why + "."},
		reason:     DisallowedCmd,
		suggestion: "Write the command out, with the program's name as plain text.",
	}
	if j.mode == Remote || strings.HasPrefix(text, "…") { // such a text does not show which command is meant
		f.Detail = "What the command line runs cannot be known in advance: " + why + "."
	}
	if j.fallback == Deny || j.strictRemote() {
		f.Verdict = Deny
	}
	return f
}

func (j *judge) reader() argv.Reader {
	if j.child {
		return argv.Reader{Final: true}
	}
	return argv.Reader{Home: j.known["HOME"], Vars: j.known, Final: j.noRecheck}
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

// put sets a key in a map that is made on first use.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
