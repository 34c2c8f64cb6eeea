package config

import (
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// A decoder fills Go values from nodes, guided by their types alone:
//
//   - A struct takes a map of the keys in its yaml tags. ",inline" lifts the keys
//     of a nested struct, and a field without a tag is not a key.
//   - An encoding.TextUnmarshaler takes any scalar as it was written. If it is
//     also a struct with keys, it takes either form.
//   - A [policy.Rule] takes its keys, or its pattern alone.
//   - A key without a value leaves its field alone.
type decoder struct {
	root  reflect.Type
	lines map[string]int // the line of each key path that has a value
}

// decode fills the struct that dst points to, and returns the line of each key path.
func decode(tree *node, dst any) (map[string]int, *Error) {
	v := reflect.ValueOf(dst).Elem()
	d := decoder{root: v.Type(), lines: make(map[string]int)}
	return d.lines, d.value(tree, v, "")
}

func (d *decoder) value(n *node, v reflect.Value, path string) *Error {
	if n.kind == nullKind {
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(n, v.Elem(), path)
	}
	if rule, ok := reflect.TypeAssert[*policy.Rule](v.Addr()); ok && n.kind != mapKind {
		if n.kind == listKind {
			return mismatch(n, path, "a single value")
		}
		rule.Pattern = n.text
		return nil
	}
	if u, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
		switch {
		case n.kind == textKind || n.kind == literalKind:
			if err := u.UnmarshalText([]byte(n.text)); err != nil {
				return &Error{Line: n.line, Key: path, Err: err}
			}
			return nil
		case n.kind == mapKind && len(fieldsOf(v.Type())) > 0:
			return d.structure(n, v, path)
		default:
			return mismatch(n, path, "a single value")
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		return d.structure(n, v, path)
	case reflect.Map:
		return d.mapping(n, v, path)
	case reflect.Slice:
		return d.list(n, v, path)
	default:
		return scalar(n, v, path)
	}
}

func (d *decoder) structure(n *node, v reflect.Value, path string) *Error {
	fields := fieldsOf(v.Type())
	if n.kind != mapKind {
		return mismatch(n, path, "a map with keys among "+strings.Join(fields.keys(), ", "))
	}
	for _, e := range n.entries {
		f, ok := fields.find(e.key)
		if !ok {
			return errorf(e.line, path, "unknown key %q; %s", e.key, keyHint(e.key, d.root, v.Type(), path))
		}
		if err := d.member(e, v.FieldByIndex(f.index), path); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) mapping(n *node, v reflect.Value, path string) *Error {
	if n.kind != mapKind {
		return mismatch(n, path, "a map, as in {NAME: ...}")
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.entries)))
	for _, e := range n.entries {
		elem := reflect.New(v.Type().Elem()).Elem()
		if err := d.member(e, elem, path); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(e.key).Convert(v.Type().Key()), elem)
	}
	return nil
}

func (d *decoder) member(e entry, v reflect.Value, parent string) *Error {
	path := join(parent, e.key)
	if e.value.kind != nullKind {
		d.lines[path] = e.line
	}
	return d.value(e.value, v, path)
}

func (d *decoder) list(n *node, v reflect.Value, path string) *Error {
	switch n.kind {
	case listKind:
	case mapKind:
		return errorf(n.line, path, `want a list, got a map; start each item with "- ", or write [a, b]`)
	default:
		return errorf(n.line, path, "want a list, got %s; write %s", n.describe(), n.asList())
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
	words := holdsWords(path)
	for i, item := range n.items {
		path := fmt.Sprintf("%s[%d]", path, i)
		d.lines[path] = item.line
		if item.kind == nullKind {
			return errorf(item.line, path, "YAML reads this item as empty; remove it, or put it in quotes")
		}
		if words {
			if err := checkOneWord(item, path); err != nil {
				return err
			}
		}
		if err := d.value(item, v.Index(i), path); err != nil {
			return err
		}
	}
	return nil
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func scalar(n *node, v reflect.Value, path string) *Error {
	switch {
	case v.Kind() == reflect.String:
		if n.kind == literalKind {
			return errorf(n.line, path, "want text, got %s; if it is meant as text, write %q", n.text, n.text)
		}
		if n.kind != textKind {
			return mismatch(n, path, "text")
		}
		v.SetString(n.text)
	case v.Kind() == reflect.Bool:
		b, ok := booleans[strings.ToLower(n.text)]
		if !ok || n.quoted {
			return mismatch(n, path, "true or false, without quotes")
		}
		v.SetBool(b)
	case v.CanInt():
		i, err := strconv.ParseInt(n.text, 10, v.Type().Bits())
		if err != nil || n.quoted {
			return mismatch(n, path, "a whole number, without quotes")
		}
		v.SetInt(i)
	default:
		return errorf(n.line, path, "a %s cannot be set from a file", v.Type())
	}
	return nil
}

func mismatch(n *node, path, want string) *Error {
	hint := ""
	if n.kind == textKind && !n.quoted && strings.HasPrefix(want, "a map") && strings.ContainsAny(n.text, ":=") {
		hint = `; write "key: value", with a space after the colon`
	}
	return errorf(n.line, path, "want %s; got %s%s", want, n.describe(), hint)
}

func (n *node) describe() string {
	switch n.kind {
	case listKind:
		return "a list"
	case mapKind:
		return "a map"
	case textKind:
		return fmt.Sprintf("the string %.60q", n.text)
	default:
		return n.text
	}
}

// asList writes a lone scalar as the list that was probably meant.
func (n *node) asList() string {
	if n.quoted {
		return fmt.Sprintf("[%.60q]", n.text)
	}
	return fmt.Sprintf("[%.60s]", n.text)
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
