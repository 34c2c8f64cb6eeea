package clientconfig

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

const (
	withheld   = "***"
	secretName = `(?:key|token|secret|passw(?:or)?d|credentials?|auth|authorization)`
)

var (
	bareOption = text.LazyRegexp(`^(?:/[a-z]|-[A-Za-z]|--[a-z-]*)$`)
	// plainName is made of short words and numbers, as most packages and paths are.
	plainName  = text.LazyRegexp(`^(?:[A-Z]:\\)?[-@/\\._~${}]*(?:(?:[A-Z]?[a-z]{1,24}\d?|\d{1,3})(?:[-@/\\._{}]+|$))+$`)
	locator    = text.LazyRegexp(`[/\\]|\.[a-z]{1,4}$|mcp|server`)
	secretWord = text.LazyRegexp(`(?i)` + secretName)

	// These two find secrets in a comment. The first keeps what leads up to one.
	labelled = text.LazyRegexp(`(?i)(` + secretName + `[\\"]*[=:][\\" ]*(?:bearer |basic )?|-` + secretName +
		` |://[^/:@ ]*:)[^\s"'\\@{[]+`)
	longWord = text.LazyRegexp(`[\w+-]{16,}`)
)

// harmless reports whether an argument is plainly an option's name, a package or a
// path. A secret has no shape of its own, so all else may be one.
func harmless(previous, arg string) bool {
	if strings.HasPrefix(previous, "-") && secretWord().MatchString(previous) {
		return false
	}
	return bareOption().MatchString(arg) || plainName().MatchString(arg) && locator().MatchString(arg) &&
		!secretWord().MatchString(arg)
}

// redacted returns the text with the same lines, each ending in LF. other is the
// same file on the other side of the edits.
func (f *File) redacted(other *File) string {
	shown := map[*node]string{}
	for i, s := range f.Servers {
		if s.Kind == Stdio {
			f.show(s, other.Servers[i], shown)
		}
	}
	var text strings.Builder
	at := 0
	for _, n := range f.strings {
		spelling, ok := shown[n]
		if !ok {
			spelling = `"` + withheld + strings.Repeat("\n", lineBreaks(f.spelling(n))) + `"`
		}
		text.WriteString(redactComments(f.text[at:n.start]) + spelling)
		at = n.end
	}
	text.WriteString(redactComments(f.text[at:]))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String())
}

// show notes the strings of an entry that the diff may have: the words that other
// lacks, the server's program, and its harmless arguments.
func (f *File) show(s, other *Server, shown map[*node]string) {
	words, err := s.Words()
	otherWords, otherErr := other.Words()
	if err != nil || otherErr != nil {
		return
	}
	program, inCommand := max(0, len(words)-len(otherWords)), len(words)-len(s.items())
	words = slices.Clone(words)
	for i := len(words) - 1; i > program; i-- {
		if !harmless(words[i-1], words[i]) {
			words[i] = withheld
		}
	}
	switch command := strings.Join(words[:inCommand], " "); {
	case s.command == nil:
	case command == s.command.value:
		shown[s.command.node] = f.spelling(s.command.node)
	default:
		shown[s.command.node] = quote(command) + strings.Repeat("\n", lineBreaks(f.spelling(s.command.node)))
	}
	for i, item := range s.items() {
		if words[inCommand+i] != withheld {
			shown[item] = f.spelling(item)
		}
	}
}

// redactComments takes the text between two string values.
func redactComments(text string) string {
	return longWord().ReplaceAllStringFunc(labelled().ReplaceAllString(text, "${1}"+withheld),
		func(word string) string {
			if strings.ContainsAny(word, "0123456789") {
				return withheld
			}
			return word
		})
}
