package bash

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// parse reads a script, and names what keeps the parser from reading it as bash would.
func parse(src, name string) (*syntax.File, error) {
	file, err := parseKeepingReturns(src, name)
	if err != nil {
		return nil, explained(err, src)
	}
	// The parser takes zsh's "() cmd" in bash too, and leaves the name nil.
	for node := range syntax.Preorder(file) {
		if fn, ok := node.(*syntax.FuncDecl); ok && fn.Name == nil {
			return nil, &Unsupported{"a function without a name, which bash rejects too", "name it, or use { ...; }"}
		}
	}
	return file, nil
}

// parseKeepingReturns keeps the carriage return of a CRLF, which the parser drops,
// even in a here-document, while to bash it is a character like any other. A control
// character that the script does not use stands in for it while parsing.
func parseKeepingReturns(src, name string) (*syntax.File, error) {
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
	if err != nil || standIn == "" {
		return file, err
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Lit:
			node.Value = strings.ReplaceAll(node.Value, standIn, "\r")
		case *syntax.SglQuoted:
			node.Value = strings.ReplaceAll(node.Value, standIn, "\r")
		}
	}
	return file, nil
}

// parserGaps are the parser's complaints about text that bash takes. Bash reads
// arithmetic only when it comes to run it, and a key not at all.
var parserGaps = []struct {
	complaint text.Regexp
	Unsupported
}{
	{text.LazyRegexp("must follow a name"), Unsupported{
		"arithmetic that assigns to an expansion, as in (($name++))", `use let "$name++", and write 1--1 as 1 - -1`}},
	{text.LazyRegexp("floating point arithmetic"), Unsupported{
		"a dot in arithmetic or in an unquoted array key", `quote the key, as in m["a.txt"]; for fractions use awk`}},
	{text.LazyRegexp("not a valid arithmetic operator|ternary operator missing|`(\\$?\\(\\(|\\[|[-+*/%~])` must (be followed by|follow) an expression"), Unsupported{
		"an unquoted array key, or text in ((...)), that is not arithmetic", `quote the key, as in m["a b"]; write 0 for nothing, and "( (" for two subshells`}},
	{text.LazyRegexp("`\\[x\\]` must be followed by `=`"), Unsupported{
		"[...] without = inside name=(...)", "start a glob with ./, and write name[key]+=text on its own"}},
	{text.LazyRegexp("parameter expansion operator: `~`"), Unsupported{"${name~}", "use tr"}},
	{text.LazyRegexp("invalid var name|must be followed by names or assignments"), Unsupported{
		"declare, local or export with something other than a name", "use only letters, digits and _, or pass it with env"}},
	{text.LazyRegexp("cannot negate a command multiple times"), Unsupported{"! ! command", "write ! { ! command; }"}},
}

var (
	documentToParenthesis = text.LazyRegexp(`(?ms)<<.*^\t*\w+ *\)`)
	endsAtParenthesis     = Unsupported{"a here-document that ends at a parenthesis", "put the parenthesis on its own line"}
)

func (u Unsupported) because(err error) *Unsupported {
	return &Unsupported{u.Construct + " (" + err.Error() + ")", u.Workaround}
}

// overruns reports whether the parser has read past END) in a here-document of a
// substitution, to an END further down. Bash stops at the first.
func overruns(subst *syntax.CmdSubst) bool {
	for node := range syntax.Preorder(subst) {
		if rd, ok := node.(*syntax.Redirect); ok && rd.Hdoc != nil {
			delimiter, _ := nodeText(rd.Word.Parts)
			if slices.ContainsFunc(rd.Hdoc.Parts, func(part syntax.WordPart) bool {
				lit, ok := part.(*syntax.Lit)
				return ok && strings.Contains(lit.Value, "\n"+delimiter+")")
			}) {
				return true
			}
		}
	}
	return false
}

// explained returns an [*Unsupported] in place of a syntax error that bash would not give.
func explained(err error, src string) error {
	if strings.Contains(err.Error(), "EOF without matching `$(`") && documentToParenthesis().MatchString(src) {
		return endsAtParenthesis.because(err)
	}
	for _, gap := range parserGaps {
		if gap.complaint().MatchString(err.Error()) {
			return gap.because(err)
		}
	}
	return err
}
