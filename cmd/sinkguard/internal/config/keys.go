package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// A field is a struct field that a key sets.
type field struct {
	key string
	typ reflect.Type
}

type fields []field

// fieldsOf returns the keys of t, which has none unless it is a struct.
func fieldsOf(t reflect.Type) fields {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var all fields
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case slices.Contains(strings.Split(options, ","), "inline"):
			all = append(all, fieldsOf(f.Type)...)
		case key != "" && key != "-":
			all = append(all, field{key, f.Type})
		}
	}
	return all
}

// typeOfKey returns the type of a key's value in the struct or map t, or nil if t has no such key.
func typeOfKey(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for _, f := range fieldsOf(t) {
		if f.key == key {
			return f.typ
		}
	}
	return nil
}

func (fs fields) keys() []string {
	keys := make([]string, len(fs))
	for i, f := range fs {
		keys[i] = f.key
	}
	return keys
}

// A section is a struct's keys, and the path at which it stands.
type section struct {
	path   string
	fields fields
}

// sectionsOf lists t and the structs within it, shallowest first.
func sectionsOf(t reflect.Type, path string) []section {
	all := []section{{path, fieldsOf(t)}}
	for i := 0; i < len(all); i++ {
		for _, f := range all[i].fields {
			if inner := fieldsOf(f.typ); len(inner) > 0 {
				all = append(all, section{join(all[i].path, f.key), inner})
			}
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
		if slices.Contains(s.fields.keys(), key) {
			return "it belongs " + s.place()
		}
	}
	here := sections[0].fields.keys()
	if name, ok := text.Nearest(key, here); ok {
		return fmt.Sprintf("did you mean %q?", name)
	}
	for _, s := range sections[1:] {
		if name, ok := text.Nearest(key, s.fields.keys()); ok {
			return fmt.Sprintf("did you mean %q, %s", name, s.place())
		}
	}
	return "the keys here are " + strings.Join(here, ", ")
}
