package injection

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file finds the arguments that are whole commands of a script.

// findCommands locates the arguments that are trusted with syntax. What another argument
// shares with one of them, as a description or an earlier note does, is no injection.
// They must stand unchanged, since a command that lost its quotes is another command.
func (r *lexed) findCommands(calls []Call) (placed []Placement) {
	for i, call := range calls {
		for v, trust := range call.values() {
			if trust < Anything || !hasLetter(v.text) {
				continue
			}
			at, ok := r.onlyPlace(v)
			if ok && r.roles[at.from] <= bare && (len(r.marksIn(at)) > 0 || r.starts[at.from]) {
				r.exempt = append(r.exempt, at)
			}
			if ok && trust == CommandLine && r.starts[at.from] {
				placed = append(placed, Placement{Call: i, Argument: v.argument, Context: AsCommand})
			}
		}
	}
	return placed
}

// Names returns the first value that has e's program as a word, whatever the trust in it.
func Names(e Exec, calls []Call) *Finding {
	name := strings.ToValidUTF8(path.Base(e.Words()[0]), "")
	word := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(name) + `($|[^\w./-])`)
	for i, call := range calls {
		for v := range call.values() {
			if !v.isKey && word.MatchString(v.text) {
				found := v.finding(Denied, "", "starts a program that is not allowed")
				found.Call = i
				return found
			}
		}
	}
	return nil
}

// onlyPlace returns where a value stands unchanged, if it does so once.
func (r *lexed) onlyPlace(v *value) (at span, ok bool) {
	text := strings.TrimSpace(v.text)
	if text == "" || len(text) > len(r.text) {
		return at, false
	}
	// joins reports whether the bytes before and at i are letters of one word.
	joins := func(i int) bool {
		return i > 0 && letters[r.text[i-1]] != 0 && letters[r.text[i]] != 0 &&
			r.text[i-1] != separator[0] && r.text[i] != separator[0]
	}
	found := slices.DeleteFunc(r.verbatim(text), func(at span) bool {
		return r.roles[at.from] == inner || joins(at.from) || joins(at.to)
	})
	if len(found) != 1 {
		return at, false
	}
	return found[0], true
}

// findProgram returns the first value that supplies the program of one of the script's
// commands, and the finding on it. Its place is then exempt, so that what remains to be
// found is an injection by any other value, which outranks it.
func findProgram(variants []*lexed, calls []Call) (*value, *Finding) {
	r := variants[0]
	for i, call := range calls {
		if !call.CanAsk {
			continue
		}
		s := search{lexed: r, call: call, steps: baseSteps}
		for v, trust := range call.values() {
			if trust >= Anything || v.isKey || v.isNumber || !hasLetter(v.text) {
				continue
			}
			if at, ok := r.onlyPlace(v); !ok || s.inCommand(at) || !s.isCommand(at, v) {
				continue
			}
			for _, r := range variants {
				if at, ok := r.onlyPlace(v); ok {
					r.exempt = append(r.exempt, at)
				}
			}
			found := v.finding(Program, "", "is run as a command line")
			found.Call = i
			return v, found
		}
	}
	return nil, nil
}

// isCommand reports whether at starts a command, and the server adds no words of its own
// to it. "V --version" and "ls | V" may be the server's own words, which the value selects
// or merely repeats, so there it takes syntax in the value.
func (s *search) isCommand(at span, v *value) bool {
	r := s.lexed
	if !r.starts[at.from] || r.roles[at.to] > blank {
		return false
	}
	if slices.ContainsFunc(r.marksIn(at), func(m mark) bool { return m.kind < closingQuote }) {
		return true
	}
	before := strings.TrimRight(r.text[:at.from], " ")
	if strings.HasSuffix(before, "|") || slices.Contains(s.call.Operands, v.argument) &&
		!strings.Contains(v.text, " ") {
		return false
	}
	rest := strings.TrimLeft(r.text[at.to:], " \t")
	return strings.IndexByte(separator+"\n;&|)<>", rest[0]) >= 0 || strings.HasPrefix(rest, "2>") ||
		s.argumentFollows(at.to)
}
