package injection

import "github.com/sinkguard/sinkguard/internal/rules/quoting"

// A Result is the outcome of [Compare].
type Result struct {
	// Injection is nil if the script may run.
	Injection *Finding
	// Placements is empty if there is an injection.
	Placements []Placement
	// HasCommand says that the script runs although it holds syntax from an exempt argument.
	HasCommand bool
}

// A Finding is text from an argument that has become syntax.
type Finding struct {
	// Call is an index into the calls compared.
	Call int
	// Argument is the path to the value, such as "repo[1]" or "target.repo". If
	// InKey is set, the text is a key of the object at that path, and the path is
	// empty for the name of an argument.
	Argument string
	InKey    bool
	// Token is the syntax at fault: punctuation, and never more of the value.
	Token string
	// What completes the sentence "The argument ...", as in "adds a command".
	What string
}

// A Placement says how an argument stood in a script in which it stayed data.
type Placement struct {
	// Call is an index into the calls compared.
	Call int
	// Argument is the name of a top-level argument.
	Argument string
	// Context is empty if the server was seen to escape the value in a way that no
	// context describes. No quoting rule then fits the argument, whatever other
	// placements say: a server that escapes leaves plain words as they are.
	Context quoting.Context
	// HasOperator is set if a value seen of this argument would be syntax without its quotes.
	HasOperator bool
}

// Compare says whether text of any of the calls has become syntax in script,
// and otherwise where their values were seen. If several calls are at fault, it
// names the first.
//
// Its cost is near linear in the size of the script and the calls. Text so
// repetitive that it would cost more is reported as an injection.
func Compare(script Source, calls []*Call) Result {
	if len(calls) == 0 {
		return Result{}
	}
	text := foldLookalikes(script.Text)
	variants := []*lexed{lexAll(text, true)}
	if !script.Bash && variants[0].bashOnly {
		variants = append(variants, lexAll(text, false))
	}
	for _, r := range variants {
		r.findCommands(calls)
	}
	for i, call := range calls {
		for _, r := range variants {
			if found := r.search(call); found != nil {
				found.Call = i
				return Result{Injection: found}
			}
		}
	}
	result := Result{HasCommand: len(variants[0].exempt) > 0}
	for i, call := range calls {
		result.Placements = append(result.Placements, variants[0].placements(i, call)...)
	}
	return result
}
