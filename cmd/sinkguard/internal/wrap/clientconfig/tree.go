package clientconfig

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"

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
	keyStart, keyEnd int  // its own key; only TOML sets the end
	statement        bool // a line of TOML or YAML, which a line end closes and not a comma
}

// get returns the member that a client sees under the first of the keys that it has: of repeated ones, the last.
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

func (f *File) lineAt(offset int) int { return 1 + strings.Count(f.text[:offset], "\n") }

const syntaxHint = "; look for a tab, a pasted character or a missing quote"

func (f *File) syntaxError(line int, problem string) error {
	return fmt.Errorf("%s:%d: %s", f.Path, max(line, 1), problem)
}

// parseTree sets f.format, by the file's extension or else by how it starts, and parses the text.
func (f *File) parseTree() (*node, error) {
	parse, start := f.parseJSON, strings.TrimLeft(f.text, whitespace)
	f.format = "JSON"
	switch extension := strings.ToLower(filepath.Ext(f.Path)); {
	case extension == ".yaml", extension == ".yml":
		parse, f.format = f.parseYAML, "YAML"
	case extension == ".json", extension == ".jsonc":
	case extension == ".toml", !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "/"):
		parse, f.format = f.parseTOML, "TOML"
	}
	text, depth := []byte(f.text), 0 // the parsers get a copy with every offset unchanged
	for i, r := range f.text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(f.text[i:], "\ufffd"):
			text[i] = '?' // as in a comment saved in a legacy code page
		case r == '\r' && f.format != "TOML" && !strings.HasPrefix(f.text[i:], "\r\n"):
			text[i] = '\n' // clients end a line there too, and hujson would read a comment on past it
		case r == ']', r == '}':
			depth = max(depth-1, 0)
		case r == '[', r == '{':
			if depth++; depth > 100_000 { // for the parsers' stacks, with ample room for brackets in strings
				return nil, f.syntaxError(f.lineAt(i), "nested too deeply")
			}
		}
	}
	return parse(text)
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
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
		line, _ := strconv.Atoi(match[1])
		return nil, f.syntaxError(min(line, lastLine), "not valid JSON: "+match[2])
	}
	if root.Value.Kind() != '{' {
		return nil, f.syntaxError(f.lineAt(root.StartOffset), "a client's config is a JSON object, and this is not")
	}
	return jsonNode(root), nil
}

func jsonNode(v hujson.Value) *node {
	n := &node{start: v.StartOffset, end: v.EndOffset}
	switch v := v.Value.(type) {
	case *hujson.Object:
		for _, m := range v.Members {
			key, _ := m.Name.Value.(hujson.Literal)
			at := m.Name.StartOffset
			n.members = append(n.members, &member{node: jsonNode(m.Value), key: key.String(), from: at, keyStart: at})
		}
	case *hujson.Array:
		n.kind = arrayNode
		for _, item := range v.Elements {
			n.items = append(n.items, jsonNode(item))
		}
	case hujson.Literal:
		n.kind, n.value = scalarNode, v.String()
		if v.Kind() == '"' {
			n.kind = stringNode
		}
	}
	return n
}

func (f *File) parseTOML(text []byte) (*node, error) {
	// The parser that gives positions does not notice a key that is set twice.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		line := 0
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = bad.Position()
		}
		return nil, f.syntaxError(line, "not valid TOML: "+strings.TrimPrefix(err.Error(), "toml: ")+syntaxHint)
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

var (
	quotedScalar = text.LazyRegexp(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	listEnd      = text.LazyRegexp(`^(?:[^#\]]|#.*)*\]`) // what follows the last item
)

// A yamlReader turns the library's nodes, which know only where they start, into ours.
type yamlReader struct {
	*File
	source string // the text as it was parsed
	starts []int  // of its lines
}

func (f *File) parseYAML(text []byte) (*node, error) {
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		bad := &yaml.LoadError{Message: err.Error()}
		errors.As(err, &bad)
		return nil, f.syntaxError(bad.Mark.Line, "not valid YAML: "+bad.Message+syntaxHint)
	}
	if len(documents) == 0 {
		return &node{}, nil
	}
	// The parser counts these as line ends, and no editor does.
	if i := strings.IndexAny(string(text), "\u0085\u2028\u2029"); i >= 0 {
		return nil, f.syntaxError(f.lineAt(i), "this line has a Unicode line separator; remove it")
	}
	r := yamlReader{f, string(text), []int{0}}
	for line := range bytes.Lines(text) {
		r.starts = append(r.starts, r.starts[len(r.starts)-1]+len(line))
	}
	return r.node(documents[0].Content[0]), nil
}

func (r yamlReader) offset(y *yaml.Node) int {
	at := r.starts[min(y.Line, len(r.starts))-1]
	for range y.Column - 1 {
		_, size := utf8.DecodeRuneInString(r.source[at:])
		at += size
	}
	return at
}

func (r yamlReader) node(y *yaml.Node) *node {
	n := &node{start: r.offset(y), value: y.Value, block: y.Style&yaml.FlowStyle == 0}
	n.end = n.start + len(y.Value)
	switch y.Kind {
	case yaml.MappingNode:
		for i := 0; i < len(y.Content); i += 2 {
			key, from := y.Content[i], r.offset(y.Content[i])
			n.members = append(n.members, &member{
				node: r.node(y.Content[i+1]), key: key.Value, from: from, keyStart: from, statement: n.block,
			})
		}
		return n
	case yaml.SequenceNode:
		n.kind, n.end = arrayNode, n.start+1
		for _, item := range y.Content {
			n.items = append(n.items, r.node(item))
			n.end = n.items[len(n.items)-1].end
		}
		if !n.block {
			n.end += len(listEnd().FindString(r.source[n.end:]))
		}
	case yaml.ScalarNode:
		r.scalar(n, y)
	default:
		n.kind, n.end = opaqueNode, n.start
	}
	if y.Anchor != "" || y.Style&yaml.TaggedStyle != 0 {
		n.kind = opaqueNode
	}
	return n
}

func (r yamlReader) scalar(n *node, y *yaml.Node) {
	n.kind = stringNode
	switch rest := r.source[n.start:]; {
	case y.Style == yaml.SingleQuotedStyle || y.Style == yaml.DoubleQuotedStyle:
		n.end = n.start + len(quotedScalar().FindString(rest))
	case y.Style != 0 || !strings.HasPrefix(rest, y.Value): // it spans lines
		n.kind, n.end = opaqueNode, r.lineEnd(n.start)
	case y.ShortTag() == "!!null":
		n.kind, n.value = scalarNode, "null"
	case y.ShortTag() != "!!str":
		n.kind = scalarNode
	}
}
