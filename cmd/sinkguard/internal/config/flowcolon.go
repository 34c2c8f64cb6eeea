package config

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// rejoinColon mends a list item that go-yaml v1.19 splits by mistake. Inside
// braces it takes any colon for a key's, so {allow: [npm run test:unit]} comes
// out as a list of one map. YAML asks for a space after such a colon.
func rejoinColon(item ast.Node) (*node, bool) {
	m, ok := item.(*ast.MappingNode)
	if !ok || m.End != nil || len(m.Values) != 1 {
		return nil, false
	}
	pair := m.Values[0]
	key, value := pair.Key.GetToken(), pair.Value.GetToken()
	before, after := strings.TrimLeft(key.Origin, " \t\n"), strings.TrimRight(value.Origin, " \t\n")
	// Quotes, brackets or a space after the colon make source and value differ.
	if _, scalar := pair.Value.(ast.ScalarNode); !scalar || before != key.Value || after != value.Value {
		return nil, false
	}
	return &node{kind: textKind, line: key.Position.Line, text: before + ":" + after}, true
}
