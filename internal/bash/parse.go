package bash

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/lazyre"
)

// parse reads a script. The parser drops the carriage return of a CRLF, even in
// a here-document, while to bash it is a character like any other. So a control
// character that the script does not use stands in for it while parsing.
func parse(src, name string) (*syntax.File, error) {
	standIn := ""
	if strings.Contains(src, "\r") {
		for _, c := range "\x1c\x1d\x1e\x1f\x10\x11\x12\x13\x14\x15\x16\x17" {
			if !strings.ContainsRune(src, c) {
				standIn = string(c)
				src = strings.ReplaceAll(src, "\r", standIn)
				break
			}
		}
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(src), name)
	if err != nil {
		return nil, explained(err, src)
	}
	// The parser takes zsh's "() cmd" in bash too, and leaves the name nil.
	for node := range syntax.Preorder(file) {
		if fn, ok := node.(*syntax.FuncDecl); ok && fn.Name == nil {
			return nil, &Unsupported{"a function without a name, which bash rejects too", "name it, or use { ...; }"}
		}
	}
	if standIn == "" {
		return file, nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			node.Value = strings.ReplaceAll(node.Value, standIn, "\r")
		case *syntax.SglQuoted:
			node.Value = strings.ReplaceAll(node.Value, standIn, "\r")
		}
		return true
	})
	return file, nil
}

// parserGaps are the parser's complaints about text that bash takes. Bash reads
// arithmetic only when it comes to run it, and a key not at all.
var parserGaps = []struct {
	complaint lazyre.Regexp
	Unsupported
}{
	{lazyre.New("must follow a name"), Unsupported{
		"arithmetic that assigns to an expansion, as in (($name++))", `use let "$name++", and write 1--1 as 1 - -1`}},
	{lazyre.New("floating point arithmetic"), Unsupported{
		"a dot in arithmetic or in an unquoted array key", `quote the key, as in m["a.txt"]; for fractions use awk`}},
	{lazyre.New("not a valid arithmetic operator|ternary operator missing|`(\\$?\\(\\(|\\[|[-+*/%])` must (be followed by|follow) an expression"), Unsupported{
		"an unquoted array key, or text in ((...)), that is not arithmetic", `quote the key, as in m["a b"]; write 0 for nothing, and "( (" for two subshells`}},
	{lazyre.New("parameter expansion operator: `~`"), Unsupported{"${name~}", "use tr"}},
	{lazyre.New("invalid var name|must be followed by names or assignments"), Unsupported{
		"declare, local or export with something other than a name", "use only letters, digits and _, or pass it with env"}},
	{lazyre.New("cannot negate a command multiple times"), Unsupported{"! ! command", "write ! { ! command; }"}},
}

var documentToParenthesis = lazyre.New(`(?ms)<<.*^\t*\w+\)`)

// explained returns an [*Unsupported] in place of a syntax error that bash would not give.
func explained(err error, src string) error {
	if strings.Contains(err.Error(), "EOF without matching `$(`") && documentToParenthesis().MatchString(src) {
		return &Unsupported{"a here-document that ends at a parenthesis (" + err.Error() + ")", "put the parenthesis on its own line"}
	}
	for _, gap := range parserGaps {
		if gap.complaint().MatchString(err.Error()) {
			return &Unsupported{gap.Construct + " (" + err.Error() + ")", gap.Workaround}
		}
	}
	return err
}
