package injection

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/text"
)

// An Exec is a program about to start, whoever has seen it.
type Exec struct {
	// Path is the program as the caller named it, and File what that resolves to, or "".
	Path, File string
	// Args starts with argv[0].
	Args []string
}

var (
	// shellName matches the likes of -bash, /bin/bash-5.2, ksh93 and zsh-static. The
	// group has the shells that read quotes as bash does.
	shellName = text.LazyRegexp(`^(?:.*/)?-?(?:(r?bash|r?zsh|[rml]?ksh)|(?:a|da|hu|po|ya|ok|pdk)?sh)` +
		`(?:[\d.]+|-\d[^/]*|9[^/]*)?(?:[-.]static|\.distrib|\.real)?$`)
	multiCall = text.LazyRegexp(`(^|/)(busy|toy)box[\d.-]*(static)?$`)
)

// Words returns the command, starting with the name that its program goes by.
func (e Exec) Words() []string {
	if len(e.Args) > 0 && (multiCall().MatchString(e.Path) || multiCall().MatchString(e.File)) {
		return e.Args
	}
	return append([]string{cmp.Or(e.Path, e.File)}, e.Args[min(1, len(e.Args)):]...)
}

// A source is a script that a shell is about to run.
type source struct {
	text string
	// bash is set if the shell is known to read quotes as bash does. Otherwise the
	// text must be harmless both to bash and to dash.
	bash bool
}

// script returns the script if e starts a shell with one. fromInput says that the shell reads one instead.
func (e Exec) script() (script source, ok, fromInput bool) {
	words := e.Words()
	if len(words) > 1 && multiCall().MatchString(words[0]) {
		words = words[1:]
	}
	name := shellName().FindStringSubmatch(cmp.Or(e.File, words[0]))
	if name == nil && !shellName().MatchString(words[0]) {
		return source{}, false, false
	}
	if i := program.ScriptIndex(words[1:]); i >= 0 {
		return source{words[1+i], name != nil && name[1] != ""}, true, false
	}
	return source{}, false, program.Inspect("sh", argv.Literal(words[1:]...)).Stdin
}

// Script returns the script on e's command line, or "" if e is no such shell.
func (e Exec) Script() string {
	script, _, _ := e.script()
	return script.text
}

// Commands returns the programs that a script spells out. A function that it declares before any use is none.
func Commands(script string) (all []Exec) {
	functions := map[string]bool{}
	if file, err := syntax.NewParser().Parse(strings.NewReader(script), ""); err == nil &&
		!strings.Contains(script, "unset") {
		for _, stmt := range file.Stmts {
			if decl, ok := stmt.Cmd.(*syntax.FuncDecl); ok && decl.Name != nil && !stmt.Background {
				functions[decl.Name.Value] = strings.Index(script, decl.Name.Value) == int(decl.Name.Pos().Offset())
			}
		}
	}
	for _, c := range lex(script, true).commands {
		words := c.words
		if len(words) > 1 && strings.Trim(words[0], "0123456789") == "" { // as in "2>/dev/null ls"
			words = words[1:]
		}
		if !functions[words[0]] {
			all = append(all, Exec{Path: words[0], Args: words})
		}
	}
	return all
}

// Unfinished reports whether a shell would wait for the rest of a command, as in a here-document.
// It is false for a long script, which would be read again with each further piece.
func Unfinished(script string) bool {
	const longest = 4 << 20
	if script == "" || len(script) > longest {
		return false
	}
	parse := func(src string) error {
		_, err := syntax.NewParser().Parse(strings.NewReader(src), "")
		return err
	}
	// The parser lets a here-document run to the end, and only there is a lone bracket no error.
	return syntax.IsIncomplete(parse(script)) || parse(script+")") == nil
}

// RunsInput reports whether e is a shell that runs its standard input, or is known to start one.
func (e Exec) RunsInput() bool {
	runs := func(e Exec) bool {
		words := e.Words()
		if n := program.SkipWrappers(words); n > 0 {
			e = Exec{Path: words[n], Args: words[n:]}
		}
		_, _, fromInput := e.script()
		return fromInput
	}
	script, ok, _ := e.script()
	return runs(e) || ok && slices.ContainsFunc(Commands(script.text), runs)
}
