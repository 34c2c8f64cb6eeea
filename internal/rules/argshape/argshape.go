// Package argshape describes a tool call's arguments by name, type and size, without
// their values. It also defines shell syntax and a bare version, so that the guard
// and the audit log agree on both.
package argshape

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// MaxShapes is the number of arguments that [Describe] stops at.
const MaxShapes = 256

// maxChecked bounds the work that [Shape.Risks] adds to a call.
const maxChecked = 16 << 10

// A Shape describes one top-level argument. It holds no part of the value.
type Shape struct {
	// Name is the argument's name, made [Printable]. It is empty when the name
	// itself holds shell syntax, which Tokens then lists.
	Name string `json:"name"`
	// Type is "string", "number", "boolean", "null", "array" or "object".
	Type string `json:"type"`
	// Size is the length in bytes of a string's text, or of any other value's JSON.
	Size int `json:"size"`
	// VersionLike says that the value is a string that passes [IsVersion].
	VersionLike bool `json:"version_like,omitempty"`
	// NumberLike says that such a version is also a plain number, as "1" and "2.5" are.
	NumberLike bool `json:"number_like,omitempty"`
	// Tokens lists the [ShellTokens] found in any string or key of the argument,
	// each once, in order of appearance.
	Tokens []string `json:"tokens,omitempty"`
	// Risks says which quoting contexts would change any such string, and whether one reads as an option.
	// Past maxChecked bytes of an argument, every context counts as changing it.
	Risks quoting.Risks `json:"risks,omitempty"`
}

var typeNames = map[jsontext.Kind]string{
	'"': "string", '0': "number", 't': "boolean", 'f': "boolean", 'n': "null", '[': "array", '{': "object",
}

// A describer holds the buffers that one call of Describe leaves to the next.
type describer struct {
	input   bytes.Buffer // the decoder reads a bytes.Buffer in place
	dec     jsontext.Decoder
	scratch []byte
	checked int  // bytes of the current argument
	uris    bool // each string also counts percent-decoded
}

var (
	describers = sync.Pool{New: func() any { return new(describer) }}
	lenient    = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// release pools d, unless that would keep a large input alive.
func (d *describer) release(size int) {
	if size <= 1<<20 {
		describers.Put(d)
	}
}

// Describe returns the shape of each member of the JSON object arguments, in
// order. Of malformed input it describes the members before the fault, and of
// anything but an object, nothing.
//
// A resource's URI also has the tokens and risks of its percent-decoded form, which the guard reads too.
func Describe(tool string, arguments []byte) []Shape {
	d := describers.Get().(*describer)
	defer d.release(len(arguments))
	d.input, d.uris = *bytes.NewBuffer(arguments), tool == rules.ResourceTool
	dec := &d.dec
	dec.Reset(&d.input, lenient...)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	var shapes []Shape
	for len(shapes) < MaxShapes && dec.PeekKind() == '"' {
		shape, err := d.member()
		if err != nil {
			break
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

func (d *describer) member() (Shape, error) {
	dec := &d.dec
	var shape Shape
	name, err := d.readText(&shape)
	if err != nil {
		return shape, err
	}
	if len(shape.Tokens) == 0 {
		shape.Name = Printable(name)
	}

	shape.Risks, d.checked = 0, 0
	kind := dec.PeekKind()
	shape.Type = typeNames[kind]
	if kind == '"' {
		text, err := d.readText(&shape)
		shape.Size, shape.VersionLike = len(text), IsVersion(text)
		shape.NumberLike = shape.VersionLike && isDottedNumber(text) && bytes.Count(text, []byte(".")) <= 1
		return shape, err
	}

	start := dec.InputOffset() + int64(separatorLen(dec.UnreadBuffer()))
	for {
		if dec.PeekKind() == '"' {
			_, err = d.readText(&shape)
		} else {
			_, err = dec.ReadToken()
		}
		if err != nil || dec.StackDepth() == 1 {
			shape.Size = int(dec.InputOffset() - start)
			return shape, err
		}
	}
}

// separatorLen measures what stands between a member's name and its value.
func separatorLen(afterName []byte) int {
	return len(afterName) - len(bytes.TrimLeft(afterName, ": \t\r\n"))
}

// readText reads a string and notes its tokens in s. The text is valid until the next call.
func (d *describer) readText(s *Shape) ([]byte, error) {
	quoted, err := d.dec.ReadValue()
	if err != nil {
		return nil, err
	}
	text, _ := Unquote(quoted, &d.scratch) // half a surrogate pair still has a shape
	if d.note(s, text); d.uris {
		d.note(s, rules.PercentDecode(text))
	}
	return text, nil
}

func (d *describer) note(s *Shape, text []byte) {
	s.Tokens = ShellTokens.appendAll(s.Tokens, text)
	if d.checked += len(text); d.checked <= maxChecked {
		s.Risks |= quoting.RisksOf(text)
	} else {
		s.Risks |= quoting.AnyContext | quoting.OptionRisks(text[:min(len(text), maxChecked)])
	}
}
