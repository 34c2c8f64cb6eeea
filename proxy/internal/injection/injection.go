// Package injection tells whether text from the arguments of a tool call has
// become syntax in the script that a server hands to a shell.
//
// It sees only the two texts, so it infers which bytes came from where. First
// it reads the script for its active syntax. Then it asks, for each such byte,
// whether an argument holds the same byte among the same letters and digits.
// Those survive what servers do to a value: trimming, quoting, escaping,
// stripping, joining. docs/watch.md says how ties are decided and what is missed.
//
// Nothing here touches the system, and everything is safe for concurrent use.
package injection

import "github.com/sinkguard/sinkguard/internal/rules/quoting"

// A Result is the outcome of [Compare].
type Result struct {
	// Injection is nil if the script may run.
	Injection *Finding
	// Sightings is empty if there is an injection.
	Sightings []Sighting
	// HasCommand says that the script runs although it holds syntax from an exempt argument.
	HasCommand bool
}

// A Finding is a piece of an argument that has become syntax.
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

// A Sighting says that an argument reached the shell and stayed data.
type Sighting struct {
	// Call is an index into the calls compared.
	Call int
	// Argument is the name of a top-level argument.
	Argument string
	// Context is empty if the server was seen to escape the value in a way that no
	// context describes. That speaks against a rule for the argument, whatever
	// other sightings say: a careful server leaves plain words as they are.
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
	readings := []*reading{read(text, true)}
	if !script.Bash && readings[0].bashOnly {
		readings = append(readings, read(text, false))
	}
	for _, r := range readings {
		r.findCommands(calls)
	}
	for i, call := range calls {
		for _, r := range readings {
			if found := r.search(call); found != nil {
				found.Call = i
				return Result{Injection: found}
			}
		}
	}
	result := Result{HasCommand: len(readings[0].exempt) > 0}
	for i, call := range calls {
		result.Sightings = append(result.Sightings, readings[0].sightings(i, call)...)
	}
	return result
}
