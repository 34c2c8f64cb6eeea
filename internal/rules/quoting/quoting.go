// Package quoting tells whether a shell would deliver a value unchanged from a
// given place in a command line.
//
// [Shell.Check] also knows cmd.exe. Otherwise the answer holds for a POSIX shell and for bash with its default
// options, in every directory and with any variables. So a glob counts as changed although
// it may match nothing, and ~name although there may be no such user.
package quoting

import (
	"bytes"
	"slices"
)

// A Context is the way a server splices a value into a command line. Its text
// is the name that a config gives it.
type Context string

// The contexts, each with the place of the value V.
const (
	Unquoted        Context = "unquoted"          // cmd V
	Words           Context = "words"             // cmd V, meant as any number of words
	Double          Context = "double"            // cmd "V"
	Single          Context = "single"            // cmd 'V'
	UnquotedOrEmpty Context = "unquoted_or_empty" // cmd V, left out when empty
	DoubleEscaped   Context = "double_escaped"    // cmd "V", with each " written as \"
	FlagValue       Context = "flag_value"        // cmd --key=V, as DoubleEscaped if V has a space
	Nested          Context = "nested"            // sh -c 'cmd "V"', or sh -c "cmd 'V'"
)

// Other stands for a place that no context describes, such as a here-document.
// The watch may report it, and no rule can name it.
const Other Context = "other"

var contexts = [...]Context{Unquoted, Words, Double, Single, UnquotedOrEmpty, DoubleEscaped, FlagValue, Nested}

// Contexts lists every context that a rule can name.
func Contexts() []Context { return slices.Clone(contexts[:]) }

// An Effect is what a shell does with a piece of syntax.
type Effect int

// The effects.
const (
	Intact    Effect = iota
	Vanishes         // an empty word is no argument at all
	Splits           // a blank ends the word
	Operates         // an operator or a newline
	Runs             // command substitution
	Expands          // a parameter or arithmetic
	Quotes           // a quote opens or closes
	Escapes          // a backslash is removed
	Globs            // a file name pattern
	Braces           // brace expansion
	Home             // tilde expansion
	Comments         // the rest of the line is dropped
	Truncates        // no argument can hold a NUL, or in cmd.exe a line break
)

// A Change is the first thing that a shell would not deliver as it is. The zero
// value means that there is none.
type Change struct {
	Effect Effect
	// Token is the syntax at fault: punctuation, and never more of the value.
	Token string
}

// Check returns what a POSIX shell would change in value. It takes linear time and
// does not allocate. An unknown context counts as [Unquoted].
func (c Context) Check(value []byte) Change {
	switch c {
	case Single:
		return inSingle(value)
	case Double:
		return inDouble(value, `"`)
	case DoubleEscaped:
		return inDouble(value, "")
	case Nested:
		return inDouble(value, `"'`)
	case FlagValue:
		if bytes.IndexByte(value, ' ') >= 0 {
			return inDouble(value, "")
		}
		return restOfWord(value)
	case Words:
		for w := range bytes.FieldsFuncSeq(value, func(r rune) bool { return r == ' ' || r == '\t' }) {
			if change := word(w); change.Effect != Intact {
				return change
			}
		}
		return Change{}
	case UnquotedOrEmpty:
		if len(value) == 0 {
			return Change{}
		}
	case Unquoted:
	}
	return word(value)
}

// HasOption reports whether a program would take value for an option. In
// [Words] that goes for any word. Where the context is "", the server may trim
// or split the value, so leading blanks do not hide the dash.
func (c Context) HasOption(value []byte) bool {
	if c == Words {
		return bytes.HasPrefix(value, []byte("-")) || bytes.Contains(value, []byte(" -")) ||
			bytes.Contains(value, []byte("\t-"))
	}
	if c == "" {
		value = bytes.TrimSpace(value)
	}
	return bytes.HasPrefix(value, []byte("-"))
}
