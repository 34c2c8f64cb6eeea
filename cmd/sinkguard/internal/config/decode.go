package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/sinkguard/sinkguard/internal/text"
)

// These limits keep a small file from taking gigabytes or minutes.
const (
	maxFileSize = 256 << 10
	maxKeys     = 4_000 // of one map
	maxKeySize  = 256
	maxNodes    = 200_000 // with aliases written out
)

// An index says where each key of a file stands, and what is wrong there. The YAML library does the decoding, but
// its errors speak of Go types, and it accepts the slips that slips.go describes.
type index struct {
	source []string // the file's lines
	tree   *yaml.Node
	root   reflect.Type
	lines  map[string]int    // by key path, for the keys that have a value
	faults map[string]*Error // the first in each server's section, and under "" the first elsewhere
	server string            // whose section is being read
	nodes  int
	open   map[*yaml.Node]bool // the aliases being followed
}

// decode fills the struct that dst points to. A fault in the index explains the error better, if there is one.
func decode(src string, dst any) (x *index, err *Error) {
	x = &index{
		source: strings.Split(src, "\n"), root: reflect.TypeOf(dst).Elem(),
		lines: map[string]int{}, faults: map[string]*Error{}, open: map[*yaml.Node]bool{},
	}
	if len(src) > maxFileSize {
		return x, errTooLarge()
	}
	if x.tree, err = parseDocument(x.source); err == nil {
		err = x.add(x.tree, "", x.root, false)
	}
	if err != nil {
		return x, err
	}
	limits := loaderlimits.New(loaderlimits.AliasValue(4 * maxNodes))
	return x, libraryError(x.tree.Load(dst, yaml.WithKnownFields(), yaml.WithPlugin(limits)))
}

func libraryError(err error) *Error {
	if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
		return errorf(bad.Mark.Line, "", "%s", bad.Message)
	} else if err != nil {
		return &Error{Err: err}
	}
	return nil
}

func (x *index) fault(n *yaml.Node, path string, err error) {
	if err != nil && x.faults[x.server] == nil {
		x.faults[x.server] = &Error{Line: n.Line, Key: path, Err: err}
	}
}

// add indexes the value n, which is to fill a t. It fails only at a limit.
func (x *index) add(n *yaml.Node, path string, t reflect.Type, inBrackets bool) *Error {
	if x.nodes++; x.nodes > maxNodes {
		return errorf(n.Line, "", "aliases expand to more than %d values", maxNodes)
	}
	if n.Alias != nil {
		if x.open[n] {
			return errorf(n.Line, path, "the anchor &%s contains itself", n.Value)
		}
		x.open[n] = true
		defer delete(x.open, n)
		return x.add(n.Alias, path, t, false)
	}
	x.fault(n, path, cmp.Or(checkText(n, path), checkLines(n, x.source, inBrackets)))
	keepMeaning(n, t)
	switch {
	case n.Kind == yaml.MappingNode && (t.Kind() == reflect.Map || t.Kind() == reflect.Struct):
		return x.addMap(n, path, t)
	case n.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
		for i, item := range n.Content {
			at := fmt.Sprintf("%s[%d]", path, i)
			x.lines[at] = item.Line
			if err := x.add(item, at, t.Elem(), n.Style&yaml.FlowStyle != 0); err != nil {
				return err
			}
			x.fault(item, at, checkItem(cmp.Or(item.Alias, item), path))
		}
	default:
		x.fault(n, path, checkType(n, t))
	}
	return nil
}

func (x *index) addMap(n *yaml.Node, path string, t reflect.Type) *Error {
	if len(n.Content) > 2*maxKeys {
		return errorf(n.Content[2*maxKeys].Line, "",
			"a config may hold at most %d keys in one map; one glob can stand for many tools", maxKeys)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, values := cmp.Or(pair[0].Alias, pair[0]), pair[1:]
		if len(key.Value) > maxKeySize {
			return errorf(key.Line, "", "a key may be at most %d bytes long", maxKeySize)
		}
		x.fault(key, "", checkText(key, ""))
		if line, repeated := seen[key.Value]; repeated {
			x.fault(key, path, fmt.Errorf("duplicate key %q; merge it with the one on line %d", key.Value, line))
		}
		seen[key.Value] = key.Line
		at, inner := join(path, key.Value), typeOfKey(t, key.Value)
		switch {
		case key.ShortTag() == "!!merge":
			if at, inner = path, t; values[0].Kind == yaml.SequenceNode {
				values = values[0].Content
			}
		case key.Kind != yaml.ScalarNode:
			x.fault(key, path, errors.New("a key must be text, not a list or a map; put it in quotes"))
			continue
		case inner == nil:
			x.fault(key, path, fmt.Errorf("unknown key %q; %s", key.Value, keyHint(key.Value, x.root, t, path)))
			continue
		default:
			key.Tag = "!!str" // a server may be named null
			if !isNull(values[0]) {
				x.lines[at] = key.Line
			}
		}
		if at != path && path == "servers" {
			x.server = key.Value
		}
		for _, value := range values {
			if err := x.add(value, at, inner, false); err != nil {
				return err
			}
		}
		if at != path && path == "servers" {
			if x.server = ""; x.faults[key.Value] != nil {
				pair[1] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"} // so that the other sections still load
			}
		}
	}
	return nil
}

// checkType says what is wanted in place of n, if it cannot fill a t.
func checkType(n *yaml.Node, t reflect.Type) error {
	err := libraryError(n.Load(reflect.New(t).Interface()))
	if err == nil {
		return nil
	} else if !strings.HasPrefix(err.Err.Error(), "cannot construct ") {
		return err.Err
	}
	got, hint := fmt.Sprintf("%.60s", n.Value), ""
	switch {
	case n.Kind == yaml.SequenceNode:
		got = "a list"
	case n.Kind == yaml.MappingNode:
		got = "a map"
	case n.ShortTag() == "!!str":
		got = fmt.Sprintf("the string %.60q", n.Value)
	}
	if isPlain(n) && strings.ContainsAny(n.Value, ":=") {
		hint = `; write "key: value", with a space after the colon`
	}
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return errors.New("want a single value; got " + got)
	case t.Kind() == reflect.Slice && n.Kind == yaml.MappingNode:
		return errors.New(`want a list, got a map; start each item with "- ", or write [a, b]`)
	case t.Kind() == reflect.Slice && isPlain(n):
		return fmt.Errorf("want a list, got %s; write [%.60s]", got, n.Value)
	case t.Kind() == reflect.Slice:
		return fmt.Errorf("want a list, got %s; write [%.60q]", got, n.Value)
	case t.Kind() == reflect.Struct:
		return errors.New("want a map with keys among " + strings.Join(keysOf(t), ", ") + "; got " + got + hint)
	case t.Kind() == reflect.Map:
		return errors.New("want a map, as in {NAME: ...}; got " + got + hint)
	case t.Kind() == reflect.Bool:
		return errors.New("want true or false, without quotes; got " + got)
	case t.Kind() == reflect.String:
		return errors.New("want text; got " + got)
	}
	return errors.New("want a whole number, without quotes; got " + got)
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// keysOf returns the keys of t, which has none unless it is a struct.
func keysOf(t reflect.Type) (keys []string) {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if key := field.Tag.Get("yaml"); key != "" && key != "-" {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// typeOfKey returns the type of a key's value in the struct or map t, or nil if t has no such key.
func typeOfKey(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for field := range t.Fields() {
		switch {
		case field.Tag.Get("yaml") != key || key == "" || key == "-":
		case field.Type.Kind() == reflect.Pointer:
			return field.Type.Elem()
		default:
			return field.Type
		}
	}
	return nil
}

// A section is a struct, and the path at which it stands.
type section struct {
	path string
	typ  reflect.Type
}

// sectionsOf lists t and the values within it, shallowest first.
func sectionsOf(t reflect.Type, path string) []section {
	all := []section{{path, t}}
	for i := 0; i < len(all); i++ {
		for _, key := range keysOf(all[i].typ) {
			all = append(all, section{join(all[i].path, key), typeOfKey(all[i].typ, key)})
		}
	}
	return all
}

func (s section) place() string {
	if s.path == "" {
		return "at the top level"
	}
	return "under " + s.path + ":"
}

// keyHint gives the likely fix for a key that the struct t, at path in root, lacks.
func keyHint(key string, root, t reflect.Type, path string) string {
	sections := append(sectionsOf(t, path), sectionsOf(root, "")...)
	for _, s := range sections {
		if slices.Contains(keysOf(s.typ), key) {
			return "it belongs " + s.place()
		}
	}
	if name, ok := text.Nearest(key, keysOf(t)); ok {
		return fmt.Sprintf("did you mean %q?", name)
	}
	for _, s := range sections[1:] {
		if name, ok := text.Nearest(key, keysOf(s.typ)); ok {
			return fmt.Sprintf("did you mean %q, %s", name, s.place())
		}
	}
	return "the keys here are " + strings.Join(keysOf(t), ", ")
}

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
