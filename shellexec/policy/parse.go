package policy

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

const (
	maxScript    = 1 << 20
	maxTreeDepth = 5000 // a chain of && or | adds two levels for each command
)

var (
	errTooLong = errors.New("too long")
	errTooDeep = errors.New("nested too deeply")
)

// script is a parsed script.
type script struct {
	src       string
	file      *syntax.File
	functions []string // every function that it declares, wherever
	unsets    bool     // it may remove a function or a variable
	ambiguity string   // a construct in it that the parser is known to misread
}

// parsers are kept because one is a third of what judging a short script allocates.
var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.KeepComments(true)) }}

func parse(src string) (*script, error) {
	if len(src) > maxScript {
		return nil, errTooLong
	}
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(parserInput(src), "")
	// The parser has no error value for its own limit.
	if perr, ok := errors.AsType[syntax.ParseError](err); ok && strings.HasPrefix(perr.Text, "nesting is deeper") {
		return nil, errTooDeep
	} else if err != nil {
		return nil, err
	}
	parsers.Put(parser)
	s := &script{src: src, file: file}
	if strings.ContainsAny(src, "\x00"+returnStandIn) {
		s.ambiguity = "a control character"
	}
	parents := make([]syntax.Node, 0, 16)
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			parents = parents[:len(parents)-1]
			return true
		case *syntax.FuncDecl:
			if n.Name != nil {
				s.functions = append(s.functions, n.Name.Value)
			}
		case *syntax.Lit:
			s.unsets = s.unsets || n.Value == "unset"
			n.Value = strings.ReplaceAll(n.Value, returnStandIn, "\r")
		case *syntax.SglQuoted:
			n.Value = strings.ReplaceAll(n.Value, returnStandIn, "\r")
		}
		s.ambiguity = cmp.Or(s.ambiguity, misread(n, parents, src))
		if len(parents) >= maxTreeDepth {
			err = errTooDeep
			return false
		}
		parents = append(parents, n)
		return true
	})
	return s, err
}

// returnStandIn replaces a carriage return while a script is parsed. The parser takes
// one for white space, and bash for a character like any other.
const returnStandIn = "\x1e"

func parserInput(src string) *strings.Reader {
	return strings.NewReader(strings.ReplaceAll(src, "\r", returnStandIn))
}

// leadingStatements returns the start of src, up to the parser's first error. If it
// meets "exit" or "exec COMMAND" before that, it stops there and says so.
func leadingStatements(src string) (start string, exits bool) {
	for stmt, err := range syntax.NewParser().StmtsSeq(parserInput(src)) {
		if err != nil {
			break
		}
		start = src[:min(len(src), int(stmt.End().Offset()))]
		if c, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(c.Args) > 0 && !stmt.Background {
			if name := (argv.Reader{}).Value(c.Args[0]); name.Is("exit") || name.Is("exec") && len(c.Args) > 1 {
				return start, true
			}
		}
	}
	return start, false
}

// parseFile parses a script that may end in something else: an archive after
// "exit", or another language after "exec".
func parseFile(src string) (*script, error) {
	s, err := parse(src)
	if err != nil {
		if start, exits := leadingStatements(src); exits {
			return parse(start)
		}
	}
	return s, err
}

// misread names a construct in which the parser may miss a command that bash runs.
func misread(n syntax.Node, parents []syntax.Node, src string) string {
	switch n := n.(type) {
	case *syntax.Comment:
		if at := int(n.Hash.Offset()); at > 0 && at <= len(src) && !strings.ContainsAny(src[at-1:at], " \t\n;") {
			return "a # that follows a word"
		}
		if strings.HasSuffix(strings.TrimSuffix(n.Text, "\n"), `\`) {
			return "a comment that ends in a backslash"
		}
	case *syntax.Redirect:
		if n.Hdoc != nil && n.Word.Lit() != "" && n.Hdoc.End().Offset() <= uint(len(src)) &&
			strings.Contains(src[n.Pos().Offset():max(n.Pos().Offset(), n.Hdoc.End().Offset())], "\\\n") {
			return "a here-document with a backslash at the end of a line"
		}
	case *syntax.SglQuoted:
		if hasSubstitution(n.Value) && expandsQuoted(n, parents) {
			return "single quotes inside an expansion"
		}
	}
	return ""
}

// expandsQuoted reports whether n stands where single quotes may not protect text:
// in ${…}, arithmetic or a subscript.
func expandsQuoted(n syntax.Node, parents []syntax.Node) bool {
	for _, parent := range slices.Backward(parents) {
		switch parent := parent.(type) {
		case *syntax.Stmt:
			return false
		case *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			return true
		case *syntax.Assign:
			return parent.Index != nil && n == syntax.Node(parent.Index)
		case *syntax.ArrayElem:
			return parent.Index != nil && n == syntax.Node(parent.Index)
		}
		n = parent
	}
	return false
}

func hasSubstitution(s string) bool { return strings.Contains(s, "$(") || strings.Contains(s, "`") }
