package injection

import (
	"cmp"
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

// A Result is the outcome of a comparison.
type Result struct {
	// Finding is nil if the program may start.
	Finding *Finding
	// Placements is empty if there is a finding.
	Placements []Placement
	// Constant says that it is a shell's script in which no argument was seen.
	Constant bool
}

// A Finding is text from an argument that has become more than data.
type Finding struct {
	// Verdict says what it has become. With [sink.AskCommand] that is a whole command, which the tool may be meant for.
	Verdict sink.Verdict
	// Call is an index into the calls compared.
	Call int
	// Name is that of the top-level argument.
	Name string
	// Argument is the path to the value, such as "repo[1]" or "target.repo". If
	// InKey is set, the text is a key of the object at that path, and the path is
	// empty for the name of an argument.
	Argument string
	InKey    bool
	// Token is the punctuation or the option's name, and never more of the value.
	Token string
	// What completes the sentence "The argument ...", as in "adds a command".
	What string
	// Value is the text at fault. It is for a person's eyes only.
	Value string
}

// A Placement says how an argument stood in a command line that may run.
type Placement struct {
	// Call is an index into the calls compared.
	Call int
	// Argument is the name of a top-level argument.
	Argument string
	// Context is a quoting context, [audit.Operand] or [audit.Command]. It is [audit.Escaped] if the server
	// escapes the value in a way that no context describes. No quoting rule then fits the argument,
	// whatever other placements say: a server that escapes leaves plain words as they are.
	Context quoting.Context
	// HasOperator is set if the value would be syntax without its quotes.
	HasOperator bool
}

// Compare says whether text of any of the calls has become more than data in e,
// and otherwise where their values were seen. If several calls are at fault, it
// names the first. A shell's script is judged with the commands that it spells out.
//
// Its cost is near linear in the size of e and the calls. Text so repetitive that
// it would cost more is reported as syntax.
func Compare(e Exec, calls []Call) Result {
	for i := range calls {
		calls[i].index = i
	}
	if script, ok, _ := e.script(); ok {
		return compareScript(script, calls)
	}
	return compareWords(e.Words(), calls)
}

func compareScript(script source, calls []Call) (result Result) {
	first := lex(script.text, true)
	readings := []*lexed{first}
	if !script.bash && first.bashOnly {
		readings = append(readings, lex(script.text, false))
	}
	var unwatched []int
	for _, r := range readings {
		result.Placements, unwatched = r.exemptCommands(calls)
	}
	// An unwatched argument does not vouch for the same text in another call that is under way.
	if unwatched != nil {
		others := slices.DeleteFunc(slices.Clone(calls), func(c Call) bool {
			return c.Answered || slices.Contains(unwatched, c.index)
		})
		if found := compareScript(script, others).Finding; found != nil {
			return Result{Finding: found}
		}
	}
	supplier, asks := findProgram(readings, calls)
	for _, call := range calls {
		for _, r := range readings {
			if found := r.findSyntax(call, supplier); found != nil {
				return Result{Finding: found}
			}
		}
	}
	if asks != nil {
		return Result{Finding: asks}
	}
	for _, c := range first.commands {
		if !first.isExempt(c.span) {
			seen := compareWords(c.words, calls)
			if seen.Finding != nil {
				return seen
			}
			result.Placements = append(result.Placements, seen.Placements...)
		}
	}
	for _, call := range calls {
		if !call.Answered || !call.Unlikely {
			result.Placements = append(result.Placements, first.placements(call)...)
		}
	}
	result.Constant = len(result.Placements) == 0 && !slices.Contains(first.exempt, true)
	return result
}

// compareWords is [Compare] for one command whose words are known.
func compareWords(words []string, calls []Call) (result Result) {
	for _, r := range program.Scan(words) {
		for _, call := range calls {
			if found := cmp.Or(findOption(r, call, calls), findPackage(r, call, calls)); found != nil {
				return Result{Finding: found}
			}
			if !call.Answered {
				result.Placements = append(result.Placements, operands(r, call)...)
			}
		}
	}
	return result
}
