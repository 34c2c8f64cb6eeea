package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// compareWords is [Compare] for one command whose words are known.
func compareWords(args []string, calls []Call) (result Result) {
	for _, r := range program.Scan(args) {
		var line *letterLine
		if len(r.Options) > 0 {
			line = newLetterLine(r)
		}
		for i, call := range calls {
			var found *Finding
			if line != nil && !runsProgram(call, r.Args[0]) {
				found = line.findOption(call, calls)
			}
			if found == nil {
				found = findPackage(r, call, calls)
			}
			if found != nil {
				found.Call = i
				return Result{Finding: found}
			}
			if !call.Answered {
				result.Placements = append(result.Placements, operands(r, i, call)...)
			}
		}
	}
	return result
}

// runsProgram reports whether an argument that is meant to be a command line is just the
// program, as in {"command": "git", "args": [...]}.
func runsProgram(call Call, name string) bool {
	for v, trust := range call.values() {
		if trust == CommandLine && !call.Answered && isProgram(v.text, name) {
			return true
		}
	}
	return false
}

func isProgram(text, name string) bool { return text == name || strings.HasSuffix(text, "/"+name) }

// accountedFor reports whether text is part of a command line or of a call in progress.
func accountedFor(text string, calls []Call) bool {
	for _, call := range calls {
		for v, trust := range call.values() {
			if (trust == CommandLine || !call.Answered) && !v.isKey && strings.Contains(v.text, text) {
				return true
			}
		}
	}
	return false
}

// operands returns the arguments of a call that stand as operands.
func operands(r program.Report, index int, call Call) (found []Placement) {
	const maxLooked = 64 // the first few show the server's form
	for v, trust := range call.values() {
		p := Placement{Call: index, Argument: v.argument, Context: AsOperand}
		if trust == Data && !v.isKey && !v.isNumber && len(v.text) >= minPlacedLen &&
			slices.Contains(r.Operands[:min(len(r.Operands), maxLooked)], v.text) &&
			(len(found) == 0 || found[len(found)-1] != p) {
			found = append(found, p)
		}
	}
	return found
}
