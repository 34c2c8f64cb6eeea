package injection

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/sink"
)

// An optionSearch looks for the text of one call among the unsafe options of a command.
type optionSearch struct {
	program.Report
	budget
	line   string // the arguments, with a space after each
	starts []int  // where each starts in line
	// strict says that all of a value must agree, and hold the option's value too.
	strict bool
}

// findOption returns a value of the call that has become one of the unsafe options.
func findOption(r program.Report, call Call, calls []Call) *Finding {
	if len(r.Options) == 0 {
		return nil
	}
	for v := range call.values(CommandLine, CommandLine) {
		if !call.Answered && isProgram(v.text, r.Args[0]) {
			return nil // as in {"command": "git", "args": [...]}
		}
	}
	s := optionSearch{Report: r, line: strings.Join(r.Args, " ") + " ", starts: []int{0}, strict: call.Answered}
	s.budget = budgetFor(len(s.line) + call.Arguments.size)
	for i, arg := range r.Args {
		s.starts = append(s.starts, s.starts[i]+len(arg)+1)
	}
	for v := range call.values(Data, Data) {
		limit := len(s.line) + shortValue
		tooLong := s.strict && len(v.text) > limit && normalize(v.text, limit) == ""
		if tooLong || v.isName() || !strings.ContainsAny(v.text, "-=") {
			continue
		}
		other := expanded(v.text)
		for _, o := range r.Options {
			if (s.supplies(v.text, o) || s.supplies(other, o)) && !v.endsCommand(r.Args[:o.From+1]) &&
				(!call.Answered || !accountedFor(o.Value, calls)) {
				return v.finding(call, sink.DenyOption, argshape.Printable([]byte(o.Name)), "becomes an option of "+
					argshape.Printable([]byte(r.Args[0]))+" that writes a file or runs a program")
			}
		}
	}
	return nil
}

func isProgram(text, name string) bool { return text == name || strings.HasSuffix(text, "/"+name) }

// endsCommand reports whether the list up to v is these words, the program included.
func (v *value) endsCommand(words []string) bool {
	for v.index == len(words)-1 && v.index > 0 && v.text == words[v.index] {
		v, words = v.previous, words[:v.index]
	}
	return len(words) == 1 && v.index == 0 && isProgram(v.text, words[0])
}

// accountedFor reports whether text is part of a command line or of a call in progress.
func accountedFor(text string, calls []Call) bool {
	for _, call := range calls {
		least := Data
		if call.Answered {
			least = CommandLine
		}
		for v := range call.values(least, CommandLine) {
			if !v.isKey && strings.Contains(v.text, text) {
				return true
			}
		}
	}
	return false
}

// supplies reports whether text holds the name of o after a dash, and agrees with the command
// around it. It reports true when the budget is spent.
func (s *optionSearch) supplies(text string, o program.UnsafeOption) bool {
	word := s.Args[o.From]
	name, _, attached := strings.Cut(word, "=")
	if o.Value != "" && strings.HasSuffix(word, "="+o.Value) && strings.EqualFold(text, strings.TrimLeft(word, "-")) {
		return true // the server adds the dashes
	}
	// The offsets after the last letter of the option's name, and of its value.
	dash, nameEnd, end := gapAround(s.line, s.starts[o.From]), s.starts[o.From+1]-1, s.starts[o.To]-1
	if !strings.HasPrefix(word, "--") && strings.HasPrefix(word, o.Name) {
		nameEnd = s.starts[o.From] + len(o.Name) // as in -oFILE
	} else if o.To == o.From+1 {
		nameEnd = max(nameEnd-len(o.Value), 0)
	}
	nameEnd, end = gapAround(s.line, nameEnd).from, gapAround(s.line, end).from
	for at := 0; nameEnd > dash.to && strings.Contains(text[at:], "-"); {
		gap := gapAround(text, at+strings.IndexByte(text[at:], '-'))
		if !s.spend(1 + gap.to - at) {
			return true
		}
		at = gap.to
		right := s.walk(text, s.line, gap.to, dash.to, +1, len(text))
		if inWord := gap.from > 0 && strings.Trim(text[gap.from:gap.to], "-") == ""; inWord || right.line+1 < nameEnd {
			continue
		}
		left := s.walk(text, s.line, gap.from-1, dash.from-1, -1, len(text))
		hasValue := right.line+1 >= end && (end > nameEnd || o.Value != "" && strings.Contains(text, o.Value))
		switch {
		case !hasLetter(s.line[:left.line]):
			// It holds the program too: it is a command line, or a script that runs one.
		case left.complete && right.complete && hasValue:
			return true
		case s.strict:
		// A server that tidies a path changes what follows the "=".
		case left.complete && (right.complete || attached && strings.HasPrefix(text[gap.from:], name+"=")):
			if !s.standsAsData(strings.TrimSpace(text)) { // if it does, the option is the server's own
				return true
			}
		case hasValue && (left.complete || !strings.Contains(text, "\n")):
			return true // one field of it
		}
	}
	return false
}

// standsAsData reports whether text is an argument of the command, other than an unsafe option.
func (s *optionSearch) standsAsData(text string) bool {
	for i, arg := range s.Args {
		if arg == text && !slices.ContainsFunc(s.Options, func(o program.UnsafeOption) bool { return o.From == i }) {
			return true
		}
	}
	return false
}

// expanded returns the words that bash makes of text, if it has braces or $'...' that could spell an option.
func expanded(text string) (words string) {
	_, braced, _ := strings.Cut(text, "{")
	if len(text) > shortValue || !strings.Contains(braced, "}") && !strings.Contains(text, "$'") {
		return ""
	}
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			break
		}
		for _, field := range (argv.Reader{}).Fields(nil, w) {
			words += " " + field.Text
		}
	}
	return strings.TrimPrefix(words, " ")
}
