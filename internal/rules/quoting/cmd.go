package quoting

import (
	"bytes"
	"runtime"
)

// A Shell is a program that reads a server's command lines. Its text is the name that a config gives it.
type Shell string

// The shells.
const (
	POSIX Shell = "posix" // sh, dash and bash
	Cmd   Shell = "cmd"   // cmd.exe, and then a program's C runtime, which splits the line into arguments
	// Platform is whichever Node's exec and Python's shell=True use here: Cmd on Windows, and else POSIX.
	Platform Shell = "platform"
)

// Shells lists the names of the shells.
func Shells() []Shell { return []Shell{Platform, POSIX, Cmd} }

// on returns the shell that s is on an operating system, named as in [runtime.GOOS].
func (s Shell) on(goos string) Shell {
	switch {
	case s != Platform:
		return s
	case goos == "windows":
		return Cmd
	}
	return POSIX
}

// Here returns the shell that s is on this machine.
func (s Shell) Here() Shell { return s.on(runtime.GOOS) }

// Check returns what the shell would change in a value that stands in context c.
func (s Shell) Check(c Context, value []byte) Change {
	if s.Here() != Cmd {
		return c.Check(value)
	}
	if HasCmdVariable(value) {
		return Change{Expands, "%"}
	}
	switch c {
	case Double:
		return cmdQuoted(value, false)
	case DoubleEscaped:
		return cmdQuoted(value, true)
	case Single, Nested:
		// Single quotes mean nothing to cmd.exe, so they are for a POSIX shell that reads the line after it.
		if change := cmdUnquoted(value); change.Effect != Intact {
			return change
		}
		return c.Check(value)
	case FlagValue:
		if bytes.IndexByte(value, ' ') >= 0 {
			return cmdQuoted(value, true)
		}
	case Unquoted:
		if len(value) == 0 {
			return Change{Effect: Vanishes}
		}
	case Words, UnquotedOrEmpty:
	}
	change := cmdUnquoted(value)
	if i := bytes.IndexAny(value, " \t"); i >= 0 && c != Words && change.Effect == Intact {
		return unquotedSyntax[value[i]]
	}
	return change
}

// cmdSyntax holds the bytes that cmd.exe acts on outside quotes. It ends a command line at a line break,
// in quotes too. Parentheses count only at the start of a command, or inside a block.
var cmdSyntax = [256]Change{
	0: nul, '\n': {Truncates, "\n"}, '\r': {Truncates, "\r"}, '"': {Quotes, `"`}, '^': {Escapes, "^"},
	'&': {Operates, "&"}, '|': {Operates, "|"}, '<': {Operates, "<"}, '>': {Operates, ">"},
}

func cmdUnquoted(value []byte) Change {
	for _, b := range value {
		if change := cmdSyntax[b]; change.Effect != Intact {
			return change
		}
	}
	return Change{}
}

// cmdQuoted checks text between double quotes. If escaped, the server writes each " in it as \". That hides
// the quote from the program, but for cmd.exe it still closes or opens the quoting.
func cmdQuoted(value []byte, escaped bool) Change {
	inQuotes := true
	for i, b := range value {
		switch change := cmdSyntax[b]; {
		case b == '\\' && (i+1 == len(value) || value[i+1] == '"'):
			return Change{Escapes, `\`}
		case b == '"' && escaped:
			inQuotes = !inQuotes
		case change.Effect == Truncates, change.Effect == Quotes, change.Effect != Intact && !inQuotes:
			return change
		}
	}
	if !inQuotes { // the rest of the server's line would be read inside out
		return Change{Quotes, `"`}
	}
	return Change{}
}

// HasCmdVariable reports whether cmd.exe may expand a variable in value, as it does in quotes too: %NAME%, or
// %NAME: with any ending, which another value could close.
//
// A name that is not set stays as it is. So what no variable is called passes: "5% or 10%", and a URL's
// percent-encoding, such as %20a% and %C3%A9t%.
func HasCmdVariable(value []byte) bool {
	for {
		var found bool
		if _, value, found = bytes.Cut(value, []byte("%")); !found {
			return false
		}
		end := bytes.IndexAny(value, "%:")
		if end > 0 && isVariableName(value[:end]) {
			return true
		}
		value = value[max(end, 0):]
	}
}

func isVariableName(name []byte) bool {
	isDigit := func(b byte) bool { return '0' <= b && b <= '9' }
	isHex := func(b byte) bool { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'f' }
	switch first := name[0]; {
	case !isLetter(first) && first != '_' && first != '=' && first != '$':
		return false
	case len(name) == 2 && isHex(first) && isHex(name[1]):
		return bytes.EqualFold(name, []byte("CD")) // the working directory
	case len(name) > 2 && (first|0x20 == 'a' || first|0x20 == 'b') && isDigit(name[1]): // the last byte of a character
		return bytes.IndexByte(name, '_') >= 0
	}
	return !bytes.ContainsAny(name, " \t")
}
