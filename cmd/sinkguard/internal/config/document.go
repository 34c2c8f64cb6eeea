package config

import (
	"cmp"
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Document returns a copy of the file's top-level map, to edit and write out. Its comments are gone, and
// its aliases and merges are written out, so that an edit changes one place.
func (f *File) Document() *yaml.Node {
	if f.tree == nil || f.tree.Kind != yaml.MappingNode {
		return &yaml.Node{Kind: yaml.MappingNode}
	}
	root := expand(f.tree)
	root.Style = 0
	return root
}

func expand(n *yaml.Node) *yaml.Node {
	n = cmp.Or(n.Alias, n)
	c := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style}
	if n.Kind != yaml.MappingNode {
		for _, item := range n.Content {
			c.Content = append(c.Content, expand(item))
		}
		if n.Kind == yaml.ScalarNode && n.Value == "" && isNull(n) {
			c.Value = "null" // within braces, an empty value would come out as a string
		}
		return c
	}
	var values map[string]yaml.Node
	_ = n.Load(&values) // the file has loaded
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(values[a].Line-values[b].Line, values[a].Column-values[b].Column)
	}) {
		name := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}
		if key == "<<" {
			name.Style = yaml.DoubleQuotedStyle
		}
		c.Content = append(c.Content, name, expand(new(values[key])))
	}
	return c
}

// Parse reads src as Load would read a file, but leaves state_dir as written, and fails for any section's fault.
func Parse(src string) (*File, error) {
	if len(src) > maxFileSize {
		return nil, errorf(0, "", "a config may be at most %d KiB", maxFileSize>>10)
	}
	f := &File{Version: currentVersion}
	if err := f.parse(src); err != nil {
		return nil, err
	}
	if err := cmp.Or(f.check(), f.Err()); err != nil {
		return nil, err
	}
	return f, nil
}
