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

// findPackage returns a value that makes the version part of a package spec anything but
// a version. A value that starts with the package's name is the whole spec, and passes.
func findPackage(r program.Report, call Call, calls []Call) *Finding {
	for _, p := range r.Packages {
		word := r.Args[p.Index]
		if !program.IsSource(word[p.Version:]) && !slices.ContainsFunc(r.Args[p.Index+1:], isMoreThanFlag) {
			continue
		}
		spec := string(normalize(word[p.Name:], len(word)))
		version := len(normalize(word[p.Name:p.Version], len(word)))
		rest := normalize(strings.Join(r.Args[p.Index+1:min(len(r.Args), p.Index+maxFollowing)], ""), maxWholeArgument)
		for v, trust := range call.values() {
			if trust >= Anything || v.isName() {
				continue
			}
			text := strings.TrimPrefix(string(normalize(v.text, len(spec)+len(rest)+1)), "v")
			from := strings.Index(spec+string(rest), text)
			to := from + len(text)
			if from <= 0 || from == 1 && spec[0] == 'v' || from >= len(spec) || to <= version ||
				program.IsSource(spec[version:max(from, version)]) {
				continue
			}
			switch {
			case (call.Answered || to < len(spec)) && accountedFor(word[p.Name:], calls):
			case program.IsSource(spec[version:min(to, len(spec))]):
				return v.finding(Package, "", "makes a package's version a path, URL, alias or git reference")
			case to > len(spec) && slices.ContainsFunc(strings.Fields(v.text)[1:], isMoreThanFlag):
				return v.finding(Package, "", "adds more arguments after a package's version")
			}
		}
	}
	return nil
}

const maxFollowing = 64 // arguments after a spec in which the rest of a value is looked for

func isMoreThanFlag(word string) bool {
	return !strings.HasPrefix(word, "-") || strings.Contains(word, "=")
}
