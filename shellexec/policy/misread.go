package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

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
