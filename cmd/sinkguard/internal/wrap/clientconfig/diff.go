package clientconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

var (
	bareOption = text.LazyRegexp(`^(?:/[a-z]|-[A-Za-z]|--[a-z-]*|proxy)$`)
	// plainName is made of short words and numbers, as most packages and paths are.
	plainName  = text.LazyRegexp(`^(?:[A-Z]:\\)?[-@/\\._~${}]*(?:(?:[A-Z]?[a-z]{1,24}\d?|\d{1,3})(?:[-@/\\._{}]+|$))+$`)
	locator    = text.LazyRegexp(`[/\\]|\.[a-z]{1,4}$|mcp|server`)
	secretWord = text.LazyRegexp(`(?i)key|token|secret|passw(or)?d|credential|auth`)
)

// Diff shows the command and args of each edited entry, before and after, to be read and not applied. It takes
// nothing else from the file, and withholds each argument that may be a secret.
func (f *File) Diff() (string, error) {
	after, err := f.edited()
	if err != nil {
		return "", err
	}
	before, _ := parse(f.Path, f.saved) // as f was, before its Argv followed the edits
	var diff strings.Builder
	fmt.Fprintf(&diff, "--- %s\n+++ %[1]s\n", f.Path)
	for i, was := range before.Servers {
		if now := after.Servers[i]; !slices.Equal(was.Argv, now.Argv) {
			fmt.Fprintf(&diff, "@@ -%d +%d @@\n-  %s\n+  %s\n", was.Line(), now.Line(), was.show(now), now.show(was))
		}
	}
	return diff.String(), nil
}

// show spells an entry as JSON, with the words that other lacks, the server's program, and its harmless arguments.
func (s *Server) show(other *Server) string {
	words, err := s.Words()
	otherWords, otherErr := other.Words()
	if err != nil || otherErr != nil {
		return quote(s.Name) + `: "***"`
	}
	program := max(0, len(words)-len(otherWords))
	words = slices.Concat(words[:program], withhold(words[program:]))
	// What was taken for a path with spaces may be a program that is not installed, and its arguments.
	words[program] = strings.Join(withhold(strings.Split(words[program], " ")), " ")
	inCommand := len(words) - len(s.items())
	list := strings.Join(quoteAll(words[inCommand:]), ", ")
	if s.command == nil {
		return fmt.Sprintf(`%s: {"command": [%s]}`, quote(s.Name), list)
	}
	command := quote(strings.Join(words[:inCommand], " "))
	return fmt.Sprintf(`%s: {%q: %s, "args": [%s]}`, quote(s.Name), s.command.key, command, list)
}

// withhold returns a command line with a mark for each argument that may be a secret.
func withhold(argv []string) []string {
	shown := slices.Clone(argv)
	for i := 1; i < len(argv); i++ {
		if !harmless(argv[i-1], argv[i]) {
			shown[i] = "***"
		}
	}
	return shown
}

// harmless reports whether an argument is plainly an option's name, a package or a
// path. A secret has no shape of its own, so all else may be one.
func harmless(previous, arg string) bool {
	if strings.HasPrefix(previous, "-") && secretWord().MatchString(previous) {
		return false
	}
	return bareOption().MatchString(arg) || plainName().MatchString(arg) && locator().MatchString(arg) &&
		!secretWord().MatchString(arg)
}
