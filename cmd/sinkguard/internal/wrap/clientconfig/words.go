package clientconfig

import (
	"errors"
	"os/exec"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

var errCommandLine = errors.New("its command holds a whole command line; leave only the program there, and move " +
	"the rest to args")

var (
	option   = text.LazyRegexp(` --?[A-Za-z][^/\\ ]*( |$)`)
	variable = text.LazyRegexp(`\$\{[^{} ]*\}`)
)

// Words returns what the entry starts. That is Argv, unless the command string
// holds arguments too, as Cursor allows: then they are split. It fails if that
// would take a shell.
func (s *Server) Words() ([]string, error) {
	command := s.Argv[0]
	if s.isYAML || s.args != nil && s.command == nil || !holdsArguments(command) {
		return s.Argv, nil
	}
	words := strings.Split(command, " ")
	if slices.Contains(words, "") || strings.Contains(words[0], "=") ||
		strings.ContainsAny(variable().ReplaceAllString(command, ""), "\"'`$|&;<>()\t\n") ||
		strings.Contains(command, `\ `) {
		return nil, errCommandLine
	}
	return slices.Concat(words, s.Argv[1:]), nil
}

// holdsArguments tells "npx -y server" from "/Applications/My App/server".
func holdsArguments(command string) bool {
	first, _, hasSpace := strings.Cut(strings.TrimSpace(command), " ")
	if !hasSpace || isProgram(command) {
		return false
	}
	isPath := strings.ContainsAny(first, `/\$%`) && !strings.HasPrefix(first, `"`)
	return !isPath || isProgram(first) || option().MatchString(command)
}

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}
