package clientconfig

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"

	"github.com/sinkguard/sinkguard/internal/text"
)

type nodeKind int

const (
	objectNode nodeKind = iota
	arrayNode
	stringNode
	scalarNode // a number, a date, a Boolean or null
	opaqueNode // YAML that cannot be edited in place: an alias, what has an anchor or a tag, or text over several lines
)

// A node is a JSON, TOML or YAML value, and its place in the text.
type node struct {
	kind       nodeKind
	start, end int    // not set for a TOML table, or an array in a TOML array
	value      string // a string's value, or a scalar's spelling
	items      []*node
	members    []*member
	block      bool // a YAML list or map without brackets
}

// A member is a key and its value.
type member struct {
	*node
	key              string
	from             int  // where it starts, with any dotted keys before its own
	keyStart, keyEnd int  // its own key
	statement        bool // a line of TOML or YAML, which a line end closes and not a comma
}

// get returns the member that a client sees under the first of the keys that it has: of several with that key, the
// last.
func (n *node) get(keys ...string) *member {
	for _, key := range keys {
		for _, m := range slices.Backward(n.members) {
			if m.key == key {
				return m
			}
		}
	}
	return nil
}

// lookup returns the value of the string or scalar under key, or "".
func (n *node) lookup(key string) string {
	if m := n.get(key); m != nil && !m.isNull() {
		return m.value
	}
	return ""
}

func (n *node) isNull() bool { return n.kind == scalarNode && n.value == "null" }

type syntaxError struct {
	line    int
	problem string
}

func (e *syntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.problem) }

func (f *File) parseTree() (*node, error) {
	text := maskInvalidUTF8([]byte(f.text))
	if tooDeep(text) {
		return nil, errors.New("nested too deeply")
	}
	if f.format == tomlFormat {
		return f.parseTOML(text)
	}
	// Clients end a line at a lone CR too, and hujson would read a comment on past it.
	for i, c := range text {
		if c == '\r' && !bytes.HasPrefix(text[i:], []byte("\r\n")) {
			text[i] = '\n'
		}
	}
	if f.format == yamlFormat {
		return f.parseYAML(text)
	}
	return f.parseJSON(text)
}

// maskInvalidUTF8 lets a comment saved in a legacy code page parse, with every
// offset unchanged.
func maskInvalidUTF8(text []byte) []byte {
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			text[i] = '?'
		}
		i += size
	}
	return text
}

// tooDeep protects the parsers' stacks. It counts brackets in strings too,
// for which the limit leaves ample room.
func tooDeep(text []byte) bool {
	depth := 0
	for _, c := range text {
		switch c {
		case '[', '{':
			if depth++; depth > 100_000 {
				return true
			}
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return false
}

// hujsonError takes the line and the problem from an error, and leaves out the
// text of a bad literal, which may be a secret.
var hujsonError = text.LazyRegexp(`(?s)^hujson: line (\d+), column \d+: (invalid literal|.*)`)

func (f *File) parseJSON(text []byte) (*node, error) {
	lastLine := 1 + bytes.Count(bytes.TrimRight(text, whitespace), []byte("\n"))
	text = append(text, '\n') // closes a comment on the last line
	root, err := hujson.Parse(text)
	if err != nil {
		if empty, err := hujson.Parse(append(text, "{}"...)); err == nil && empty.StartOffset == len(text) {
			return &node{}, nil // nothing but comments
		}
		match := hujsonError().FindStringSubmatch(err.Error())
		if match == nil {
			return nil, err
		}
		line, _ := strconv.Atoi(match[1])
		return nil, &syntaxError{min(line, lastLine), "not valid JSON: " + match[2]}
	}
	if root.Value.Kind() != '{' {
		return nil, &syntaxError{f.lineAt(root.StartOffset), "a client's config is a JSON object, and this is not"}
	}
	return f.jsonNode(root), nil
}

func (f *File) jsonNode(v hujson.Value) *node {
	n := &node{start: v.StartOffset, end: v.EndOffset}
	switch v := v.Value.(type) {
	case *hujson.Object:
		for _, m := range v.Members {
			key, _ := m.Name.Value.(hujson.Literal)
			n.members = append(n.members, &member{
				node: f.jsonNode(m.Value), key: key.String(),
				from: m.Name.StartOffset, keyStart: m.Name.StartOffset, keyEnd: m.Name.EndOffset,
			})
		}
	case *hujson.Array:
		n.kind = arrayNode
		for _, item := range v.Elements {
			n.items = append(n.items, f.jsonNode(item))
		}
	case hujson.Literal:
		n.kind, n.value = scalarNode, v.String()
		if v.Kind() == '"' {
			n.kind = stringNode
			f.strings = append(f.strings, n)
		}
	}
	return n
}

func (f *File) parseTOML(text []byte) (*node, error) {
	// The parser that gives positions does not notice a key that is set twice.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			return nil, &syntaxError{line, "not valid TOML: " + strings.TrimPrefix(bad.Error(), "toml: ")}
		}
		return nil, err
	}
	root := &node{}
	table := root
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			f.tomlMember(table, expression).statement = true
			continue
		}
		table = descend(root, expression.Key()).node
		if expression.Kind == unstable.ArrayTable {
			table = &node{} // no client lists its servers in one
		}
	}
	return root, parser.Error()
}

// descend returns the member that a dotted key names, and makes what is missing.
func descend(table *node, keys unstable.Iterator) (m *member) {
	for keys.Next() {
		key := keys.Node()
		if m = table.get(string(key.Data)); m == nil {
			m = &member{node: &node{}, key: string(key.Data)}
			m.keyStart, m.keyEnd = bounds(key)
			table.members = append(table.members, m)
		}
		table = m.node
	}
	return m
}

func (f *File) tomlMember(table *node, keyValue *unstable.Node) *member {
	m := descend(table, keyValue.Key())
	m.node = f.tomlNode(keyValue.Value())
	// An array does not know its own place, but it fills the rest of the pair.
	m.from, m.end = bounds(keyValue)
	m.start = m.end - len(strings.TrimLeft(f.text[m.keyEnd:m.end], " \t="))
	return m
}

func (f *File) tomlNode(v *unstable.Node) *node {
	n := &node{kind: scalarNode, value: string(v.Data)}
	n.start, n.end = bounds(v)
	switch children := v.Children(); v.Kind {
	case unstable.String:
		n.kind = stringNode
		f.strings = append(f.strings, n)
	case unstable.Array:
		n.kind = arrayNode
		for children.Next() {
			n.items = append(n.items, f.tomlNode(children.Node()))
		}
	case unstable.InlineTable:
		n.kind = objectNode
		for children.Next() {
			f.tomlMember(n, children.Node())
		}
	}
	return n
}

func bounds(n *unstable.Node) (start, end int) {
	return int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)
}

func (f *File) lineAt(offset int) int { return 1 + strings.Count(f.text[:offset], "\n") }
