package argshape

import (
	"math"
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

var fewArguments = []byte(`{"command": "echo hi", "cwd": "src/app", "timeout": 30}`)

func TestDescribeAllocatesOnlyItsResult(t *testing.T) {
	// The least of several, since the race detector empties a pool at random.
	least := math.Inf(1)
	for range 20 {
		least = min(least, testing.AllocsPerRun(1, func() { Describe("t", fewArguments) }))
	}
	if least > 4 {
		t.Errorf("%v allocations, want one for the list and one for each name", least)
	}
}

func BenchmarkDescribe(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Describe("t", fewArguments)
	}
}
