package injection

import (
	"cmp"
	"index/suffixarray"
	"slices"
	"strings"
)

// A role is what a shell makes of one byte of a script.
type role uint8

const (
	active role = iota // an operator, or part of an expansion
	blank              // ends a word
	quote              // opens or closes quotes
	escape             // removed, so that the next byte is data
	inner              // part of a script for eval or an inner shell, which is read in its turn
	bare               // data outside quotes
	single             // data in single quotes
	double             // data in double quotes
	inert              // other data: escaped, in $'...', a here-document or a comment
)

// A kind is a sort of active syntax.
type kind uint8

const (
	command kind = iota
	group
	substitution
	expansion
	redirection
	comment
	closingQuote
	escapedQuote
)

var effects = [...]string{
	command:      "adds a command",
	group:        "opens or closes a group of commands",
	substitution: "adds a command substitution",
	expansion:    "adds an expansion",
	redirection:  "adds a redirection",
	comment:      "turns the rest of the line into a comment",
	closingQuote: "ends the server's quoting",
	escapedQuote: "escapes the server's closing quote",
}

// A mark is a byte of active syntax.
type mark struct {
	at     int
	kind   kind
	token  string
	opener int // for a closing quote, where it opened
	gap    span
}

// A span is the bytes from one offset up to another.
type span struct{ from, to int }

// separator stands between two scripts. It counts as a letter and occurs in no
// UTF-8 text, so no match crosses it.
const separator = "\xff"

// lexed is a script as one kind of shell reads it, followed by the scripts that it
// hands to eval, to backquotes and to inner shells.
type lexed struct {
	text     string
	roles    []role
	marks    []mark // in the order of the text
	scripts  []script
	names    map[int]bool // where the name of a command starts
	starts   map[int]bool // where a command may start: also a keyword, a group, or the program after a wrapper
	commands []simpleCommand
	bashOnly bool   // dash would read it otherwise
	exempt   []span // where arguments stand that are meant to be commands

	marked        [256]bool
	after, before []anchor // sorted

	whole      *suffixarray.Index // of text; made on first use, as normalized is
	normalized *normalizedIndex
}

// A simpleCommand is the words of a command, less its leading assignments.
type simpleCommand struct {
	span
	words []string
}

// A script is one of the scripts in a [lexed].
type script struct {
	text  string
	start int
	depth int
	outer role // how an inner script was quoted: single, double, or else inert
}

// An anchor finds a mark by its byte and the letters on one side of it.
type anchor struct {
	key  uint64
	mark int
}

// lexAll lexes text and the scripts inside it, and indexes their marks.
func lexAll(text string, bash bool) *lexed {
	r := &lexed{scripts: []script{{text: text}}, names: map[int]bool{}, starts: map[int]bool{}}
	var all strings.Builder
	for i := 0; i < len(r.scripts); i++ {
		r.scripts[i].start = all.Len()
		s := r.scripts[i]
		all.WriteString(s.text + separator)
		r.roles = append(r.roles, make([]role, len(s.text)+len(separator))...)
		lex(r, s, bash)
	}
	r.text = all.String()

	var (
		gap           span
		after, before uint64
	)
	for i := range r.marks {
		m := &r.marks[i]
		if m.at >= gap.to {
			gap = gapAround(r.text, m.at)
			after, before = r.key(gap.to, +1), r.key(gap.from-1, -1)
		}
		m.gap = gap
		b := r.text[m.at]
		r.marked[b] = true
		r.after = append(r.after, anchor{uint64(b)<<56 | after, i})
		r.before = append(r.before, anchor{uint64(b)<<56 | before, i})
	}
	for _, anchors := range [][]anchor{r.after, r.before} {
		slices.SortFunc(anchors, func(a, b anchor) int { return cmp.Or(cmp.Compare(a.key, b.key), a.mark-b.mark) })
	}
	return r
}

const keyLetters = 7

// key packs the next letters from text[at] on, in the direction of step.
func (r *lexed) key(at, step int) uint64 {
	key, n := uint64(0), 0
	for ; n < keyLetters && at >= 0 && at < len(r.text); at += step {
		if letter := letters[r.text[at]]; letter != 0 {
			key |= uint64(letter) << (48 - 8*n)
			n++
		}
	}
	return key
}

// lookup returns the anchors of the marks b that have the run of letters at
// text[at] beside them.
func lookup(anchors []anchor, b byte, text string, at, step int) []anchor {
	key, n := uint64(b)<<56, 0
	for ; n < keyLetters && at >= 0 && at < len(text) && letters[text[at]] != 0; at += step {
		key |= uint64(letters[text[at]]) << (48 - 8*n)
		n++
	}
	if n == 0 {
		return nil
	}
	byKey := func(a anchor, key uint64) int { return cmp.Compare(a.key, key) }
	from, _ := slices.BinarySearchFunc(anchors, key, byKey)
	count, _ := slices.BinarySearchFunc(anchors[from:], key+1<<(56-8*n), byKey)
	return anchors[from : from+count]
}

// marksIn returns the marks within s.
func (r *lexed) marksIn(s span) []mark {
	byOffset := func(m mark, at int) int { return m.at - at }
	from, _ := slices.BinarySearchFunc(r.marks, s.from, byOffset)
	to, _ := slices.BinarySearchFunc(r.marks, s.to, byOffset)
	return r.marks[from:to]
}

// scriptAt returns the script that holds an offset.
func (r *lexed) scriptAt(at int) script {
	i, _ := slices.BinarySearchFunc(r.scripts, at+1, func(s script, at int) int { return s.start - at })
	return r.scripts[i-1]
}
