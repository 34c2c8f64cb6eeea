package clientconfig

import (
	"errors"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/text"
)

// quotedScalar matches a quoted YAML string at the start of a text.
var quotedScalar = text.LazyRegexp(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)

// A yamlReader turns the library's nodes, which know only where they start, into ours.
type yamlReader struct {
	*File
	source string // the text as it was parsed
	starts []int  // of its lines
}

func (f *File) parseYAML(text []byte) (*node, error) {
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, &syntaxError{max(bad.Mark.Line, 1),
				"not valid YAML: " + bad.Message + "; look for a tab, a pasted character or a missing quote"}
		}
		return nil, err
	}
	if len(documents) == 0 {
		return &node{}, nil
	}
	// The parser counts these as line ends, and no editor does.
	if i := strings.IndexAny(string(text), "\u0085\u2028\u2029"); i >= 0 {
		return nil, &syntaxError{f.lineAt(i), "this line has a Unicode line separator; remove it"}
	}
	return yamlReader{f, string(text), lineStarts(string(text))}.node(documents[0].Content[0]), nil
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
			n.end = r.skipToBracket(n.end)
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
	if n.kind != scalarNode && (len(r.strings) == 0 || r.strings[len(r.strings)-1].end <= n.start) {
		r.strings = append(r.strings, n)
	}
}

// skipToBracket returns where the list ends whose last item ends at the given offset.
func (r yamlReader) skipToBracket(at int) int {
	for ; at < len(r.source) && r.source[at] != ']'; at++ {
		if r.source[at] == '#' {
			at = r.lineEnd(at) - 1
		}
	}
	return min(at+1, len(r.source))
}

// insertItems puts spelled words before an item of a block list, each on a line laid out like the item's.
func (f *File) insertItems(before *node, words []string) {
	lead := f.text[f.lineStart(before.start):before.start]
	for _, word := range words {
		f.insert(f.lineStart(before.start), lead+word+f.newline(before.start))
	}
}

// removeItems takes the first n items out of a block list. Comments among them stay.
func (f *File) removeItems(list *member, n int) {
	for _, item := range list.items[:n] {
		from, to := f.lineStart(item.start), f.lineEnd(item.end)
		if strings.Trim(f.text[item.end:to], " \t") != "" {
			f.replace(f.skipSpace(from), f.skipSpace(item.end), "")
		} else {
			f.replace(len(strings.TrimSuffix(strings.TrimSuffix(f.text[:from], "\n"), "\r")), to, "")
		}
	}
	if n == len(list.items) {
		f.insert(list.keyStart+strings.IndexByte(f.text[list.keyStart:], ':')+1, " []")
	}
}
