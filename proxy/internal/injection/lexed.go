package injection

import (
	"index/suffixarray"
	"slices"
	"strings"
	"sync"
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

// An effect is what a piece of active syntax does. It completes the sentence "The argument ...".
type effect string

const (
	command      effect = "adds a command"
	group        effect = "opens or closes a group of commands"
	substitution effect = "adds a command substitution"
	expansion    effect = "adds an expansion"
	redirection  effect = "adds a redirection"
	comment      effect = "turns the rest of the line into a comment"
	closingQuote effect = "ends the server's quoting"
	escapedQuote effect = "escapes the server's closing quote"
	repetition   effect = "repeats the script's syntax too often to be told from it"
)

// A mark is a byte of active syntax.
type mark struct {
	at     int
	effect effect
	token  string
	opener int // for a closing quote, where it opened
	gap    span
}

func (m mark) isOperator() bool { return m.effect != closingQuote && m.effect != escapedQuote }

// separator follows each script. It counts as a letter and occurs in no UTF-8 text, so no match crosses it.
const separator = '\xff'

// lexed is a script as one kind of shell reads it, followed by the scripts that it
// hands to eval, to backquotes and to inner shells.
type lexed struct {
	script   string // all of them
	parts    []part
	roles    []role
	marks    []mark // in the order of the text
	commands []simpleCommand
	starts   map[int]bool // where a command may start: also a keyword, a group, or the program after a wrapper
	bashOnly bool         // dash would read it otherwise
	exempt   []bool       // the bytes of the arguments that are meant to be commands

	marked  [256]bool
	anchors map[anchor][]*mark
	// verbatim returns some places where text stands as it is.
	verbatim func(text string) []span
	// occurrences returns up to n places where text stands, in any case and with any quoting.
	occurrences func(text string, n int) []span
}

// A part is one of the scripts in a [lexed].
type part struct {
	span
	depth int
	outer role // how an inner script was quoted: single, double, or else inert
}

// A simpleCommand is the words of a command, less its leading assignments.
type simpleCommand struct {
	span
	words []string
}

const maxOccurrences = 16 // of one value, that are looked at

// indexText sets verbatim and occurrences. Each makes its index on first use.
func (r *lexed) indexText() {
	whole := sync.OnceValue(func() *suffixarray.Index { return suffixarray.New([]byte(r.script)) })
	r.verbatim = func(text string) (found []span) {
		for _, at := range whole().Lookup([]byte(text[:min(len(text), len(r.script)+1)]), maxOccurrences) {
			found = append(found, span{at, at + len(text)})
		}
		return found
	}
	var offsets []int // in the script, of each byte of its normal form
	normal := sync.OnceValue(func() *suffixarray.Index {
		for i := range len(r.script) {
			if !isWrapping(r.script[i]) {
				offsets = append(offsets, i)
			}
		}
		return suffixarray.New([]byte(normalize(r.script, len(r.script))))
	})
	r.occurrences = func(text string, n int) (found []span) {
		text = normalize(text, len(r.script))
		for _, at := range normal().Lookup([]byte(text), n) {
			found = append(found, span{offsets[at], offsets[at+len(text)-1] + 1})
		}
		return found
	}
}

func (r *lexed) marksIn(s span) []mark {
	byOffset := func(m mark, at int) int { return m.at - at }
	from, _ := slices.BinarySearchFunc(r.marks, s.from, byOffset)
	to, _ := slices.BinarySearchFunc(r.marks, s.to, byOffset)
	return r.marks[from:to]
}

func (r *lexed) partAt(at int) part {
	i, _ := slices.BinarySearchFunc(r.parts, at, func(p part, at int) int { return p.to - at })
	return r.parts[i]
}

// has reports whether a byte of s has this role.
func (r *lexed) has(s span, want role) bool { return slices.Contains(r.roles[s.from:s.to], want) }

// isData reports whether the shell takes all of s as data.
func (r *lexed) isData(s span) bool { return !r.has(s, active) && !r.has(s, inner) }

func (r *lexed) isExempt(s span) bool { return !slices.Contains(r.exempt[s.from:s.to], false) }

// hasWordAt reports whether a letter of the script stands at an offset.
func (r *lexed) hasWordAt(at int) bool {
	return at >= 0 && letters[r.script[at]] != 0 && r.script[at] != separator
}

// before returns the script up to an offset, without the blanks at its end.
func (r *lexed) before(at int) string { return strings.TrimRight(r.script[:at], " \t") }
