package injection

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/sink"
)

// This file finds the arguments that are whole commands of a script.

// exemptCommands locates the arguments that are trusted with syntax. What another argument
// shares with one of them, as a description or an earlier note does, is no injection.
// They must stand unchanged, since a command that lost its quotes is another command.
// It also returns the indexes of the calls in which such an argument is merely unwatched.
func (r *lexed) exemptCommands(calls []Call) (placed []Placement, unwatched []int) {
	for _, call := range calls {
		call.skipLong = call.Old
		for v := range call.values(Anything, CommandLine) {
			at, ok := r.onlyPlace(v)
			if ok && r.roles[at.from] <= bare && (len(r.marksIn(at)) > 0 || r.starts[at.from]) {
				if r.setExempt(at); call.Trust(v.argument) == Anything {
					unwatched = append(unwatched, call.index)
				}
			}
			if ok && r.starts[at.from] && call.Trust(v.argument) == CommandLine {
				placed = append(placed, Placement{Call: call.index, Argument: v.argument, Context: audit.Command})
			}
		}
	}
	return placed, unwatched
}

func (r *lexed) setExempt(at span) {
	copy(r.exempt[at.from:], slices.Repeat([]bool{true}, at.to-at.from))
}

// onlyPlace returns where a value with letters stands unchanged, if it does so once.
func (r *lexed) onlyPlace(v *value) (at span, ok bool) {
	splitsWord := func(at int) bool { return r.hasWordAt(at-1) && r.hasWordAt(at) }
	found := slices.DeleteFunc(r.verbatim(strings.TrimSpace(v.text)), func(at span) bool {
		return r.roles[at.from] == inner || splitsWord(at.from) || splitsWord(at.to)
	})
	if len(found) != 1 || !hasLetter(v.text) {
		return span{}, false
	}
	return found[0], true
}

// findProgram returns the first value that supplies the program of one of the script's
// commands, and the finding on it. Its place is then exempt, so that what remains to be
// found is an injection by any other value, which outranks it.
func findProgram(readings []*lexed, calls []Call) (*value, *Finding) {
	for _, call := range calls {
		if !call.CanAsk {
			continue
		}
		s := readings[0].newSearch(call)
		for s.value = range call.values(Data, Options) {
			if !s.isKey && !s.isNumber && s.isCommand() {
				for _, r := range readings {
					at, _ := r.onlyPlace(s.value)
					r.setExempt(at)
				}
				return s.value, s.finding(call, sink.AskCommand, "", "is run as a command line")
			}
		}
	}
	return nil, nil
}

// isCommand reports whether the value starts a command, and the server adds no words of its own
// to it. "V --version" and "ls | V" may be the server's own words, which the value selects
// or merely repeats, so there it takes syntax in the value.
func (s *search) isCommand() bool {
	switch at, ok := s.onlyPlace(s.value); {
	case !ok || s.isExempt(at) || !s.starts[at.from] || s.roles[at.to] > blank:
		return false
	case slices.ContainsFunc(s.marksIn(at), mark.isOperator):
		return true
	case strings.HasSuffix(s.before(at.from), "|"),
		slices.Contains(s.call.Operands, s.argument) && !strings.Contains(s.text, " "):
		return false
	default:
		rest := strings.TrimLeft(s.script[at.to:], " \t")
		return strings.IndexByte("\xff\n;&|)<>", rest[0]) >= 0 || strings.HasPrefix(rest, "2>") ||
			s.argumentFollows(at.to)
	}
}

// Names returns the first value that has e's program as a word, whatever the trust in it.
func Names(e Exec, calls []Call) *Finding {
	const maxName = 255 // characters: no file has a longer name, and a pattern must not
	name := fmt.Sprintf("%.*s", maxName, strings.ToValidUTF8(path.Base(e.Words()[0]), ""))
	word := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(name) + `($|[^\w./-])`)
	for i, call := range calls {
		for v := range call.values(Data, CommandLine) {
			if call.index = i; !v.isKey && word.MatchString(v.text) {
				return v.finding(call, sink.DenyCommand, "", "starts a program that is not allowed")
			}
		}
	}
	return nil
}
