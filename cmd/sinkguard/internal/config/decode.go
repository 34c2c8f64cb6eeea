package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// These limits keep a small file from taking gigabytes or minutes.
const (
	maxFileSize = 256 << 10
	maxKeys     = 4_000 // of one map
	maxKeySize  = 256
	maxNodes    = 200_000 // with aliases written out
)

// An index says where each key of a file stands and what type it has. The YAML library does the
// decoding; the index turns its errors into ours, and finds the slips that it would accept.
type index struct {
	source []string // the file's lines
	root   reflect.Type
	lines  map[string]int // by key path, for the keys that have a value
	places map[position]place
	slips  map[string]*Error // the first in each server's section, and under "" the first elsewhere
	server string            // whose section is being read
	nodes  int
	open   map[*yaml.Node]bool // the aliases being followed
}

type position struct {
	line, column int
	isKey        bool // a block map starts where its first key does
}

// A place is a value with its path and type, or a key with those of its map.
type place struct {
	node *yaml.Node
	path string
	typ  reflect.Type
}

// decode fills the struct that dst points to from root, which was parsed from source. It returns the
// library's first error; the slips are in the index.
func decode(source []string, root *yaml.Node, dst any) (*index, *Error) {
	x := &index{
		source: source, root: reflect.TypeOf(dst).Elem(),
		slips: map[string]*Error{}, lines: map[string]int{}, places: map[position]place{}, open: map[*yaml.Node]bool{},
	}
	if err := x.add(root, "", x.root, false); err != nil {
		return x, err
	}
	limits := loaderlimits.New(loaderlimits.AliasValue(4 * maxNodes))
	return x, x.explain(root.Load(dst, yaml.WithKnownFields(), yaml.WithPlugin(limits)))
}

func (x *index) slip(n *yaml.Node, path string, err error) {
	if err != nil && x.slips[x.server] == nil {
		x.slips[x.server] = &Error{Line: n.Line, Key: path, Err: err}
	}
}

func (x *index) note(n *yaml.Node, path string, t reflect.Type, isKey bool) {
	if at := (position{n.Line, n.Column, isKey}); x.places[at].node == nil {
		x.places[at] = place{n, path, t}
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
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	x.note(n, path, t, false)
	x.slip(n, path, cmp.Or(checkText(n, path), checkLines(n, x.source, inBrackets)))
	keepMeaning(n, t)
	switch {
	case n.Kind == yaml.MappingNode:
		return x.addMap(n, path, t)
	case n.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
		for i, item := range n.Content {
			at := fmt.Sprintf("%s[%d]", path, i)
			x.lines[at] = item.Line
			if err := x.add(item, at, t.Elem(), n.Style&yaml.FlowStyle != 0); err != nil {
				return err
			}
			x.slip(item, at, checkItem(cmp.Or(item.Alias, item), path))
		}
	}
	return nil
}

func (x *index) addMap(n *yaml.Node, path string, t reflect.Type) *Error {
	if len(n.Content) > 2*maxKeys {
		return errorf(n.Content[2*maxKeys].Line, "",
			"a config may hold at most %d keys in one map; one glob can stand for many tools", maxKeys)
	}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := cmp.Or(n.Content[i].Alias, n.Content[i]), n.Content[i+1]
		if len(key.Value) > maxKeySize {
			return errorf(key.Line, "", "a key may be at most %d bytes long", maxKeySize)
		}
		x.note(key, path, t, true)
		x.slip(key, "", checkText(key, ""))
		values, at, inner := []*yaml.Node{value}, join(path, key.Value), typeOfKey(t, key.Value)
		if key.ShortTag() == "!!merge" {
			if at, inner = path, t; value.Kind == yaml.SequenceNode {
				values = value.Content
			}
		} else if key.Kind == yaml.ScalarNode {
			key.Tag = "!!str" // a server may be named null
			if !isNull(value) {
				x.lines[at] = key.Line
			}
		}
		if at != path && path == "servers" {
			x.server = key.Value
		}
		for _, value := range values {
			if inner == nil {
				break // the library reports the key
			}
			if err := x.add(value, at, inner, false); err != nil {
				return err
			}
		}
		if path == "servers" {
			x.server = ""
		}
	}
	return nil
}

// explain words the first of the library's errors for someone who knows the keys, not the Go types.
func (x *index) explain(err error) *Error {
	if err == nil {
		return nil
	}
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Err: err}
	}
	line := bad.Mark.Line
	key, value := x.places[position{line, bad.Mark.Column, true}], x.places[position{line, bad.Mark.Column, false}]
	switch _, first, repeated := strings.Cut(bad.Message, " already defined at "); {
	case key.node != nil && repeated:
		return errorf(line, key.path, "duplicate key %q; merge it with the one on %s", key.node.Value, first)
	case key.node != nil && strings.Contains(bad.Message, " not found in type "):
		return errorf(line, key.path, "unknown key %q; %s", key.node.Value,
			keyHint(key.node.Value, x.root, key.typ, key.path))
	case value.node != nil && strings.HasPrefix(bad.Message, "cannot construct "):
		return errorf(line, value.path, "%s", mismatch(value.node, value.typ))
	}
	return errorf(line, value.path, "%s", bad.Message)
}

// mismatch says what is wanted in place of n, which cannot fill a t.
func mismatch(n *yaml.Node, t reflect.Type) string {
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
		return "want a single value; got " + got
	case t.Kind() == reflect.Slice && n.Kind == yaml.MappingNode:
		return `want a list, got a map; start each item with "- ", or write [a, b]`
	case t.Kind() == reflect.Slice && isPlain(n):
		return fmt.Sprintf("want a list, got %s; write [%.60s]", got, n.Value)
	case t.Kind() == reflect.Slice:
		return fmt.Sprintf("want a list, got %s; write [%.60q]", got, n.Value)
	case t.Kind() == reflect.Struct:
		return "want a map with keys among " + strings.Join(fieldsOf(t).keys(), ", ") + "; got " + got + hint
	case t.Kind() == reflect.Map:
		return "want a map, as in {NAME: ...}; got " + got + hint
	case t.Kind() == reflect.Bool:
		return "want true or false, without quotes; got " + got
	case t.Kind() == reflect.String:
		return "want text; got " + got
	}
	return "want a whole number, without quotes; got " + got
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
