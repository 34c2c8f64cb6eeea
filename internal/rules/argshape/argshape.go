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

// Describe returns the shape of each member of the JSON object arguments, in
// order. Of malformed input it describes the members before the fault, and of
// anything but an object, nothing.
//
// The tokens and risks include those of what the guard reads too: a resource's URI percent-decoded,
// and the [Embedded] strings.
func Describe(tool string, arguments []byte) []Shape {
	d := describers.Get().(*describer)
	if len(arguments) <= 1<<20 { // the pool would keep a large input alive
		defer describers.Put(d)
	}
	d.input, d.uris = *bytes.NewBuffer(arguments), tool == rules.ResourceTool
	d.dec.Reset(&d.input, lenient...)
	if open, err := d.dec.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	shapes := make([]Shape, 0, 8) // on the stack
	for len(shapes) < MaxShapes && d.dec.PeekKind() == '"' && d.member() == nil {
		shapes = append(shapes, d.Shape)
	}
	return append([]Shape(nil), shapes...)
}

var (
	describers = sync.Pool{New: func() any { return new(describer) }}
	lenient    = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// A describer is reused with its buffers, since every audit record needs one.
type describer struct {
	Shape                // of the current argument
	input   bytes.Buffer // which the decoder reads in place
	dec     jsontext.Decoder
	scratch []byte
	checked int  // bytes of the current argument
	uris    bool // each string also counts percent-decoded
}

func (d *describer) member() error {
	d.Shape = Shape{}
	text, err := d.next()
	if len(d.Tokens) == 0 {
		d.Name = Printable(text)
	}
	d.Type, d.Risks, d.checked = typeNames[d.dec.PeekKind()], 0, 0
	unread := d.dec.UnreadBuffer()
	start := int(d.dec.InputOffset()) + len(unread) - len(bytes.TrimLeft(unread, ": \t\r\n"))
	for first := true; err == nil && (first || d.dec.StackDepth() > 1); first = false {
		text, err = d.next()
	}
	if d.Size = int(d.dec.InputOffset()) - start; d.Type == "string" {
		d.Size, d.VersionLike = len(text), IsVersion(text)
		d.NumberLike = d.VersionLike && isDottedNumber(text) && bytes.Count(text, []byte(".")) <= 1
	}
	return err
}

// next reads a token. If that is a string, it notes and returns its text, which is valid until the next call.
func (d *describer) next() ([]byte, error) {
	if d.dec.PeekKind() != '"' {
		_, err := d.dec.ReadToken()
		return nil, err
	}
	quoted, err := d.dec.ReadValue()
	if err != nil {
		return nil, err
	}
	text, _ := Unquote(quoted, &d.scratch) // half a surrogate pair still has a shape
	if d.note(text); d.uris {
		d.note(rules.PercentDecode(text))
	} else if d.dec.StackDepth() == 1 && len(text) <= maxChecked {
		for inner := range Embedded(text) {
			d.note(inner)
		}
	}
	return text, nil
}

func (d *describer) note(text []byte) {
	d.Tokens = ShellTokens.appendAll(d.Tokens, text)
	if d.checked += len(text); d.checked <= maxChecked {
		d.Risks |= quoting.RisksOf(text)
	} else {
		d.Risks |= quoting.AnyContext | quoting.OptionRisks(text[:min(len(text), maxChecked)])
	}
}
