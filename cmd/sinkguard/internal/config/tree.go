package config

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/sinkguard/sinkguard/internal/text"
)

type kind int

const (
	nullKind kind = iota
	textKind
	literalKind // an unquoted number or boolean
	listKind
	mapKind
)

// A node is a YAML value with anchors, aliases, merge keys and tags resolved.
type node struct {
	kind    kind
	line    int
	text    string // a scalar as it was written, less any quoting
	quoted  bool
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	line  int
	value *node
}

// parseTree reads the one YAML document in src.
func parseTree(src string) (*node, *Error) {
	doc, err := parse(src)
	if err != nil {
		return nil, err
	}
	r := resolver{anchors: make(map[string]anchor)}
	return r.resolve(doc)
}

// A resolver turns the parser's tree into nodes.
type resolver struct {
	anchors map[string]anchor
	count   int // nodes so far, an alias counting for all that it stands for
}

type anchor struct {
	node  *node
	count int
}

// These slips are valid YAML, and would give a rule that never matches.
var (
	swallowedItem = text.LazyRegexp(`\S[ \t]*\n\s*- `)
	curlyQuoted   = text.LazyRegexp(`^[“”„‘’].*[“”‘’]$`)
)

// checkUnquoted refuses text that its author probably meant as something else.
func checkUnquoted(tok *token.Token) *Error {
	line := tok.Position.Line
	inBrackets := tok.NextType() == token.CollectEntryType || tok.NextType() == token.SequenceEndType
	afterKey := tok.PreviousType() == token.MappingValueType
	switch {
	case swallowedItem().MatchString(tok.Origin):
		return errorf(line, "", `an indented "- " is read as part of the text above it; line up the list's dashes`)
	case inBrackets && !afterKey && strings.Contains(strings.TrimSpace(tok.Origin), "\n"):
		return errorf(line, "", "several lines are read as the one item %.60q; put a comma after each", tok.Value)
	case curlyQuoted().MatchString(tok.Value):
		return errorf(line, "", `%.60s is in curly quotes, which YAML keeps as text; use " or '`, tok.Value)
	}
	return nil
}

func (r *resolver) resolve(n ast.Node) (*node, *Error) {
	if n == nil {
		return &node{}, nil
	}
	tok := n.GetToken()
	line := tok.Position.Line
	r.count++
	switch n := n.(type) {
	case *ast.NullNode:
		return &node{line: line, text: tok.Value}, nil
	case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.InfinityNode, *ast.NanNode:
		return &node{kind: literalKind, line: line, text: tok.Value}, nil
	case *ast.StringNode:
		if tok.Type == token.SingleQuoteType || tok.Type == token.DoubleQuoteType {
			return &node{kind: textKind, line: line, text: n.Value, quoted: true}, nil
		}
		return &node{kind: textKind, line: line, text: n.Value}, checkUnquoted(tok)
	case *ast.LiteralNode:
		return &node{kind: textKind, line: line, text: n.Value.Value, quoted: true}, nil
	case *ast.SequenceNode:
		list := &node{kind: listKind, line: line}
		for _, value := range n.Values {
			if item, ok := rejoinColon(value); ok && n.IsFlowStyle {
				r.count++
				list.items = append(list.items, item)
				continue
			}
			item, err := r.resolve(value)
			if err != nil {
				return nil, err
			}
			list.items = append(list.items, item)
		}
		return list, nil
	case *ast.MappingNode:
		return r.mapping(line, n.Values)
	case *ast.MappingValueNode:
		return r.mapping(line, []*ast.MappingValueNode{n})
	case *ast.MappingKeyNode:
		return r.resolve(n.Value)
	case *ast.AnchorNode:
		before := r.count
		value, err := r.resolve(n.Value)
		r.anchors[n.Name.GetToken().Value] = anchor{value, r.count - before}
		return value, err
	case *ast.AliasNode:
		name := n.Value.GetToken().Value
		target, ok := r.anchors[name]
		if !ok {
			return nil, errorf(line, "", "no anchor &%s is defined above; if *%[1]s is a pattern, put it in quotes", name)
		}
		if r.count += target.count; r.count > maxNodes {
			return nil, errorf(line, "", "aliases expand to more than %d values", maxNodes)
		}
		return target.node, nil
	case *ast.TagNode:
		return r.tagged(n)
	default:
		return nil, errorf(line, "", "unexpected %q; %s", tok.Value, quoteHint)
	}
}

func (r *resolver) tagged(n *ast.TagNode) (*node, *Error) {
	switch tag := n.Start.Value; tag {
	case "!!map", "!!seq", "!!bool", "!!int", "!!float", "!!null":
		return r.resolve(n.Value)
	case "!!str":
		value, err := r.resolve(n.Value)
		if err != nil || value.kind == listKind || value.kind == mapKind {
			return value, err
		}
		return &node{kind: textKind, line: value.line, text: value.text, quoted: true}, nil
	default:
		return nil, errorf(n.Start.Position.Line, "", "YAML reads %q as a tag; put it in quotes", strings.TrimSpace(tag))
	}
}

// mapping resolves a map. Its own keys beat merged ones, and an earlier merged
// map beats a later one.
func (r *resolver) mapping(line int, pairs []*ast.MappingValueNode) (*node, *Error) {
	m := &node{kind: mapKind, line: line}
	seen := make(map[string]int)
	var merged []*node
	for _, pair := range pairs {
		line := pair.Key.GetToken().Position.Line
		key := &node{kind: textKind, text: "<<"}
		var err *Error
		if !pair.Key.IsMergeKey() {
			if key, err = r.resolve(pair.Key); err != nil {
				return nil, err
			}
		}
		if key.kind == listKind || key.kind == mapKind {
			return nil, errorf(line, "", "a key must be text; %s", quoteHint)
		}
		if first, ok := seen[key.text]; ok {
			return nil, errorf(line, "", "duplicate key %q; merge it with the one on line %d", key.text, first)
		}
		seen[key.text] = line

		value, err := r.resolve(pair.Value)
		switch {
		case err != nil:
			return nil, err
		case !pair.Key.IsMergeKey():
			m.entries = append(m.entries, entry{key.text, line, value})
		case value.kind == listKind:
			merged = value.items
		default:
			merged = []*node{value}
		}
	}
	for _, source := range merged {
		if source.kind != mapKind {
			return nil, errorf(seen["<<"], "", `"<<" merges only maps, as in "<<: *name"`)
		}
		for _, e := range source.entries {
			if _, ok := seen[e.key]; !ok {
				seen[e.key] = e.line
				m.entries = append(m.entries, e)
			}
		}
	}
	return m, nil
}
