// Package argv models a command's arguments when some of them are not known
// yet, reads them as options and operands, and matches rules against them.
package argv

import "strings"

// Word is one argument, or what is known of it before expansion.
type Word struct {
	Text string // the value or, if Open, how it starts
	Tail string // if Open, how it ends

	Open    bool // part of the value is unknown
	Many    bool // stands for any number of arguments, each of this shape
	Operand bool // known not to start with a dash
	Glob    bool // a file name pattern: every value lies under the directory that Text names
	Final   bool // nothing will judge the value once it is known

	between int // known bytes that are in neither Text nor Tail
}

// Literal returns words whose values are all known.
func Literal(args ...string) []Word {
	words := make([]Word, len(args))
	for i, arg := range args {
		words[i].Text = arg
	}
	return words
}

// Is reports whether w is known to be s.
func (w Word) Is(s string) bool { return !w.Open && w.Text == s }

// Known returns how many bytes of the value are known.
func (w Word) Known() int { return len(w.Text) + w.between + len(w.Tail) }

// CouldBe reports whether w can expand to s.
func (w Word) CouldBe(s string) bool {
	rest, ok := strings.CutPrefix(s, w.Text)
	return w.Is(s) || w.Open && ok && strings.HasSuffix(rest, w.Tail) && (!w.Operand || !strings.HasPrefix(s, "-"))
}

// MaybeOption reports whether w is open and can expand to an option.
func (w Word) MaybeOption() bool {
	return w.Open && !w.Operand && (w.Text == "" || w.Text[0] == '-')
}

// From returns w without its first n bytes, which must be known.
func (w Word) From(n int) Word {
	w.Text, w.Operand = w.Text[n:], false
	return w
}

// String shows w with an ellipsis for its unknown part.
func (w Word) String() string {
	if w.Open {
		return w.Text + "…" + w.Tail
	}
	return w.Text
}

// Join returns the words as one, separated by spaces, as eval joins them.
func Join(words []Word) Word {
	texts := make([]string, len(words))
	for i, w := range words {
		if w.Open {
			return Word{Open: true, Final: w.Final}
		}
		texts[i] = w.Text
	}
	return Word{Text: strings.Join(texts, " ")}
}
