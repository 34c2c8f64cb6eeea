package injection

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// A letterLine is a command's letters and digits, which are what survives a server that
// splits, quotes or joins a value, and the shell that reads the result.
type letterLine struct {
	args    []string
	options []program.UnsafeOption
	letters []byte
	starts  []int // where each argument's letters start, and then where they all end
}

func newLetterLine(r program.Report) *letterLine {
	l := &letterLine{args: r.Args, options: r.Options}
	for _, arg := range r.Args {
		l.starts = append(l.starts, len(l.letters))
		l.letters = appendLetters(l.letters, arg)
	}
	l.starts = append(l.starts, len(l.letters))
	return l
}

func appendLetters(dst []byte, text string) []byte {
	for i := range len(text) {
		if letter := letters[text[i]]; letter != 0 {
			dst = append(dst, letter)
		}
	}
	return dst
}

// findOption returns a value of the call that has become one of the options.
func (l *letterLine) findOption(call Call, calls []Call) *Finding {
	steps := baseSteps + stepsPerByte*(len(l.letters)+call.Arguments.size)
	var list []*value // the items so far, if the value is in a list
	for v, trust := range call.values() {
		if len(list) > 0 && !v.follows(list[len(list)-1]) {
			list = list[:0]
		}
		list = append(list, v)
		if call.Answered && normalize(v.text, len(l.letters)+shortValue) == nil {
			continue // too long to stand whole in the command
		}
		if trust >= Options || v.isName() || !strings.ContainsAny(v.text, "-=") {
			continue
		}
		forms := []string{v.text, strings.Join(expanded(v.text), " ")}
		for _, o := range l.options {
			supplies := func(text string) bool { return l.supplies(text, o, call.Answered, &steps) }
			if !slices.ContainsFunc(forms, supplies) || len(list) == o.From+1 && l.isList(list) ||
				call.Answered && accountedFor(o.Value, calls) {
				continue
			}
			name := argshape.Printable([]byte(o.Name))
			return v.finding(Option, name, "becomes an option of "+argshape.Printable([]byte(l.args[0]))+
				" that writes a file or runs a program")
		}
	}
	return nil
}

// isList reports whether items are the command's own first words, its program included.
func (l *letterLine) isList(items []*value) bool {
	return isProgram(items[0].text, l.args[0]) &&
		slices.EqualFunc(items[1:], l.args[1:len(items)], func(v *value, arg string) bool { return v.text == arg })
}

// supplies reports whether text holds the name of o, and agrees with the command around it.
// If strict, all of text must agree, and hold the option's value too. It reports true
// when it runs out of steps.
func (l *letterLine) supplies(text string, o program.UnsafeOption, strict bool, steps *int) bool {
	word := l.args[o.From]
	if o.Value != "" && strings.HasSuffix(word, "="+o.Value) && strings.EqualFold(text, strings.TrimLeft(word, "-")) {
		return true // the server adds the dashes
	}
	start, end := l.starts[o.From], l.starts[o.To]
	nameEnd := l.starts[o.From+1]
	if o.To == o.From+1 {
		nameEnd -= len(appendLetters(nil, o.Value))
	}
	if !strings.HasPrefix(word, "--") && !strings.HasPrefix(word, o.Name+"=") && strings.HasPrefix(word, o.Name) {
		nameEnd = start + len(appendLetters(nil, o.Name)) // as in -oFILE
	}
	for at := 0; nameEnd > start; {
		dash := strings.IndexByte(text[at:], '-')
		if dash < 0 {
			break
		}
		gap := gapAround(text, at+dash)
		if *steps -= 1 + gap.to - at; *steps < 0 {
			return true
		}
		at = gap.to
		if gap.from > 0 && text[gap.from] == '-' && strings.Trim(text[gap.from:gap.to], "-") == "" {
			continue // a hyphen within a word
		}
		right, rightDone := l.agree(text, gap.to, start, +1)
		if *steps -= right; start+right < nameEnd {
			continue
		}
		left, leftDone := l.agree(text, gap.from-1, start-1, -1)
		*steps -= left
		hasValue := start+right >= end && (end > nameEnd || o.Value != "" && strings.Contains(text, o.Value))
		// A server that tidies a path changes what follows the "=".
		name, _, attached := strings.Cut(word, "=")
		leads := attached && strings.HasPrefix(text[gap.from:], name+"=")
		switch {
		case left == start:
			// It holds the program too: it is a command line, or a script that runs one.
		case leftDone && rightDone && hasValue:
			return true
		case strict:
		case leftDone && (rightDone || leads):
			// Where it also stands as a word elsewhere, the option is the server's own.
			if !l.standsAsData(strings.TrimSpace(text)) {
				return true
			}
		case hasValue && (leftDone || !strings.Contains(text, "\n")):
			return true // one field of it
		}
	}
	return false
}

// standsAsData reports whether text is an argument of the command, other than an unsafe option.
func (l *letterLine) standsAsData(text string) bool {
	for i, arg := range l.args {
		if arg == text && !slices.ContainsFunc(l.options, func(o program.UnsafeOption) bool { return o.From == i }) {
			return true
		}
	}
	return false
}

// agree counts the letters from text[v] on, in the direction of step, that match those
// from l.letters[at] on. done says that text has no more.
func (l *letterLine) agree(text string, v, at, step int) (n int, done bool) {
	for ; 0 <= v && v < len(text); v += step {
		letter := letters[text[v]]
		if letter == 0 {
			continue
		}
		if at < 0 || at == len(l.letters) || l.letters[at] != letter {
			return n, false
		}
		n, at = n+1, at+step
	}
	return n, true
}

// expanded returns the words that bash makes of text, if it has braces or $'...' that
// could spell an option, and otherwise nil.
func expanded(text string) (words []string) {
	if len(text) > shortValue || !strings.Contains(text, "{") && !strings.Contains(text, "$'") {
		return nil
	}
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			break
		}
		for _, field := range (argv.Reader{}).Fields(nil, w) {
			words = append(words, field.Text)
		}
	}
	return words
}
