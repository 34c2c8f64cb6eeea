package config

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// maxDepth bounds nesting before parsing, whose cost grows with its square.
const maxDepth = 32

const quoteHint = `put text that starts with punctuation or holds ": " in quotes`

// wideSpaces come with text pasted from a web page or typed through an input method.
const wideSpaces = "\u00a0\u3000"

const (
	tabProblem       = "this line is indented with a tab; YAML needs spaces"
	wideSpaceProblem = "this line is indented with no-break or wide spaces; YAML needs plain spaces"
)

var (
	noContent = regexp.MustCompile(`(?m)^ *\t[ \t]*(#.*)?$`)
	tabIndent = regexp.MustCompile(`^ *\t\s*[^\s#]`)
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
		src = noContent.ReplaceAllString(src, "")
		tokens = lexer.Tokenize(src)
	}
	lines := strings.Split(src, "\n")
	if err := cmp.Or(checkNesting(lines, tokens), checkOneDocument(tokens)); err != nil {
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

// checkNesting refuses deep nesting, and tabs where indentation gives the
// structure: the parser lets some through, at a width the author cannot see.
func checkNesting(lines []string, tokens token.Tokens) *Error {
	brackets, dashes, line := 0, 0, 0
	for _, t := range tokens {
		if t.Position.Line != line {
			dashes, line = 0, t.Position.Line
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		}
		structural := t.Type == token.MappingValueType || t.Type == token.SequenceEntryType
		if structural && brackets == 0 && line <= len(lines) && tabIndent.MatchString(lines[line-1]) {
			return errorf(line, "", tabProblem)
		}
		if brackets+dashes > maxDepth {
			return errorf(line, "", "values are nested more than %d deep", maxDepth)
		}
	}
	return nil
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
		if tabIndent.MatchString(lines[i]) {
			return errorf(i+1, "", tabProblem)
		}
		if text := strings.TrimLeft(lines[i], " "); text != strings.TrimLeft(text, wideSpaces) {
			return errorf(i+1, "", wideSpaceProblem)
		}
	}
	hint := "check the indentation and the space after each colon, and " + quoteHint
	switch {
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
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t)
		case token.SequenceEndType, token.MappingEndType:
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
