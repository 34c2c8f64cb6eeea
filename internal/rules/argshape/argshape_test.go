package argshape

import (
	"reflect"
	"strings"
	"testing"
)

func TestDescribe(t *testing.T) {
	for arguments, want := range map[string][]Shape{
		``:    nil,
		`[1]`: nil,
		`{"repo": "a \u0026& b; c;", "v": "^1.2.3"}`: {
			{Name: "repo", Type: "string", Size: 10, Tokens: []string{"&&", ";"}, Risks: 0b10011},
			{Name: "v", Type: "string", Size: 6, VersionLike: true},
		},
		`{"n" : 1.5, "b":true, "z": null, "o":  {"k|": ["\n"]}, "l": []}`: {
			{Name: "n", Type: "number", Size: 3},
			{Name: "b", Type: "boolean", Size: 4},
			{Name: "z", Type: "null", Size: 4},
			{Name: "o", Type: "object", Size: 14, Tokens: []string{"|", "\n"}, Risks: 0b1010011},
			{Name: "l", Type: "array", Size: 2},
		},
		`{"a; id": "", "a\u001b": "\ud800", "cut": [`: {
			{Type: "string", Tokens: []string{";"}, Risks: 0b1},
			{Name: `a\x1b`, Type: "string", Size: 3},
		},
	} {
		if got := Describe("", []byte(arguments)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", arguments, got, want)
		}
	}
}

func TestDescribeIsBounded(t *testing.T) {
	member := `"` + strings.Repeat("n", 1000) + `": 1,`
	shapes := Describe("", []byte("{"+strings.Repeat(member, 2*MaxShapes)+`"last": 1}`))
	if len(shapes) != MaxShapes || shapes[0].Name != strings.Repeat("n", maxNameLen)+"…" {
		t.Errorf("got %d shapes, the first %+v", len(shapes), shapes[:min(len(shapes), 1)])
	}
}
