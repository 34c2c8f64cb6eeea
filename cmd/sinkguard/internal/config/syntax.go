package config

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/sinkguard/sinkguard/internal/text"
)

const quoteHint = `put text that starts with punctuation or holds ": " in quotes`

const tabProblem = "this line is indented with a tab; YAML needs spaces"

var (
	noContent = text.LazyRegexp(`(?m)^ *\t[ \t]*(#.*)?$`)
	tabIndent = text.LazyRegexp(`^ *\t\s*[^\s#]`)
)

// parse returns the one document in src, or nil if there is none.
func parse(src string) (ast.Node, *Error) {
	// JSON allows tabs in places where the YAML scanner does not, and never inside a string.
	if jsontext.Value(src).IsValid(jsontext.AllowDuplicateNames(true)) {
		src = strings.ReplaceAll(src, "\t", " ")
	}
	tokens := lexer.Tokenize(src)
	if tokens.InvalidToken() != nil {
		// YAML allows tabs on a line with no content, but the scanner does not.
		src = noContent().ReplaceAllString(src, "")
		tokens = lexer.Tokenize(src)
	}
	lines := strings.Split(src, "\n")
	if err := cmp.Or(checkLimits(tokens), checkComments(tokens), checkInvisible(lines, tokens), checkTabs(lines, tokens), checkOneDocument(tokens)); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, explainSyntax(lines, tokens, err)
	}
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body != nil && !directive {
			return doc.Body, nil
		}
	}
	return nil, nil
}

// checkTabs refuses tabs where indentation gives the structure. The parser lets
// some through, at a width that the author cannot see.
func checkTabs(lines []string, tokens token.Tokens) *Error {
	brackets, checked := 0, 0
	for _, t := range tokens {
		brackets = max(0, brackets+bracketStep(t))
		line := t.Position.Line
		structural := t.Type == token.MappingValueType || t.Type == token.SequenceEntryType
		if !structural || brackets > 0 || line == checked || line > len(lines) {
			continue
		}
		if checked = line; tabIndent().MatchString(lines[line-1]) {
			return errorf(line, "", tabProblem)
		}
	}
	return nil
}

// checkComments refuses a JavaScript comment, which YAML would read as text.
func checkComments(tokens token.Tokens) *Error {
	for _, t := range tokens {
		if isUnquoted(t) && strings.HasPrefix(t.Value, "// ") {
			return errorf(t.Position.Line, "", `"//" does not start a comment here; use "#"`)
		}
	}
	return nil
}

func isUnquoted(t *token.Token) bool {
	before := t.PreviousType()
	if before == token.CommentType { // one may follow the | of a block
		before = t.Prev.PreviousType()
	}
	return t.Type == token.StringType && before != token.LiteralType && before != token.FoldedType
}

// bracketStep returns 1 for an opening bracket, -1 for a closing one, and otherwise 0.
func bracketStep(t *token.Token) int {
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		return 1
	case token.SequenceEndType, token.MappingEndType:
		return -1
	default:
		return 0
	}
}

// checkOneDocument refuses content that follows the end of the first document.
// It works on tokens because the parser drops whatever follows an empty document.
func checkOneDocument(tokens token.Tokens) *Error {
	var marker *token.Token
	markers, content, directiveLine := 0, false, 0
	for _, t := range tokens {
		switch {
		case t.Type == token.DirectiveType:
			directiveLine = t.Position.Line
		case t.Type == token.CommentType || t.Position.Line == directiveLine:
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			if markers++; content || markers > 1 || t.Type == token.DocumentEndType {
				marker = t
			}
		case marker != nil:
			return errorf(marker.Position.Line, "",
				"a second document starts after this %q; remove the line and merge the two", marker.Value)
		default:
			content = true
		}
	}
	return nil
}

// explainSyntax finds the likely cause of a parser error, which often lies on an
// earlier line than the one where the parser gave up.
func explainSyntax(lines []string, tokens token.Tokens, err error) *Error {
	yamlErr, ok := errors.AsType[yaml.Error](err)
	if !ok || yamlErr.GetToken() == nil {
		return errorf(0, "", "not valid YAML: %w", err)
	}
	line, message := yamlErr.GetToken().Position.Line, yamlErr.GetMessage()

	// The scanner stops at an invalid token, so later brackets are unknown.
	if tokens.InvalidToken() == nil {
		if open, closer := unclosedBracket(tokens); open != nil && open.Position.Line <= line {
			return errorf(open.Position.Line, "", "this %q is never closed; add the missing %q, or %s",
				open.Value, closer, quoteHint)
		}
	}
	for i := max(line-1, 0); i < min(line+1, len(lines)); i++ {
		if tabIndent().MatchString(lines[i]) {
			return errorf(i+1, "", tabProblem)
		}
	}
	hint := "check the indentation and the space after each colon, and " + quoteHint
	switch {
	case strings.HasPrefix(lines[0], "```"):
		hint = "remove the Markdown fence around the config"
	case strings.Contains(message, "escape"):
		hint = "put text with backslashes in single quotes"
	case strings.Contains(message, "quoted text"):
		hint = "add the closing quote"
	case strings.Contains(message, "must be specified"):
		hint = "separate items with commas, and " + quoteHint
	}
	return errorf(line, "", "not valid YAML: %s; %s", message, hint)
}

// unclosedBracket returns the innermost bracket left open, and what closes it.
func unclosedBracket(tokens token.Tokens) (*token.Token, string) {
	closers := map[string]string{"[": "]", "{": "}"}
	var open []*token.Token
	for _, t := range tokens {
		switch bracketStep(t) {
		case 1:
			open = append(open, t)
		case -1:
			if len(open) == 0 {
				return nil, ""
			}
			last := open[len(open)-1]
			if closers[last.Value] != t.Value {
				return last, closers[last.Value]
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) == 0 {
		return nil, ""
	}
	last := open[len(open)-1]
	return last, closers[last.Value]
}
