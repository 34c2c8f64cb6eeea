package jsonrpc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules"
)

// A Call is the subject of a tools/call. The text that another request gives a server to
// act on takes the form of a call to one of the tools that package rules names.
type Call struct {
	Tool      string
	Arguments []byte // as written; nil when absent
}

type syntaxError string

func (e syntaxError) Error() string { return string(e) }

var errNoTool = errors.New(`"params" is not an object with a string "name"`)

// Duplicate names and lone surrogates are for the guard to judge when they are
// in a call's arguments, and harmless in most other places.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Validate returns an error unless every reader would take the trimmed line
// text for the same single JSON value. The error repeats none of text.
func Validate(text []byte) error {
	switch {
	case bytes.IndexByte(text, '\r') >= 0:
		return syntaxError("it holds a carriage return, which some servers read as a line end")
	case !utf8.Valid(text):
		return syntaxError("it is not valid UTF-8")
	case !jsontext.Value(text).IsValid(lenient...):
		return syntaxError("it is not exactly one valid JSON value")
	}
	return nil
}

// Inspect is [ParseLine] for a line from a client. It finds what is to be screened, and
// sets the Fault of a message if servers could disagree on that. Whatever a server might
// take for a tools/call gets that Method.
func Inspect(line []byte, fault error) []*Message {
	if text := Trim(line); fault == nil && len(text) > 0 {
		fault = Validate(text)
	}
	messages := ParseLine(line, fault)
	for _, m := range messages {
		m.inspect()
	}
	return messages
}

// Clone returns a copy of an inspected message that shares no memory with its line.
func (m *Message) Clone() *Message {
	clone, _ := Parse(bytes.Clone(m.Text))
	clone.Batched = m.Batched
	clone.inspect()
	return &clone
}

func (m *Message) inspect() {
	var err error
	if m.Call, m.Screened, err = m.ToolCall(); m.Screened {
		m.Method = MethodCall
	} else if err == nil {
		m.Call, m.Screened, err = m.Input()
	}
	m.Screened, m.Fault = m.Screened || err != nil, cmp.Or(m.Fault, err)
}

func (m *Message) hasMethod(method string) bool {
	return resembles(bytes.TrimSpace(unquote(m.method.value)), method)
}

// ToolCall reports whether any server might take m for a tools/call, and returns
// the call. It fails if servers could disagree on that, or on the tool or its
// arguments. Success means that only for text that passed [Validate].
func (m *Message) ToolCall() (call Call, ok bool, err error) {
	if v := m.method.value; v != nil && !isString(v) && string(v) != "null" {
		return call, false, errors.New(`"method" is not a string`)
	} else if m.method.err != nil || !m.hasMethod(MethodCall) {
		return call, false, m.method.err
	}
	var name, arguments field
	walk(m.Params, "{}", func(member item) {
		name.take("name", member)
		arguments.take("arguments", member)
	})
	if !isString(name.value) {
		err = errNoTool
	} else if bytes.IndexByte(unquote(name.value), 0) >= 0 {
		err = errors.New(`"name" holds a NUL character`)
	}
	return Call{Text(name.value), arguments.value}, true, cmp.Or(m.id.err, m.params.err, name.err, arguments.err, err)
}

// Input returns the text that a request other than tools/call gives a server to act on, and
// reports whether m is such a request. It fails if servers could disagree on that text.
func (m *Message) Input() (call Call, ok bool, err error) {
	err = m.params.err
	get := func(path ...string) []byte {
		value := m.Params
		for _, name := range path {
			if len(value) > 0 && value[0] == '[' {
				err = cmp.Or(err, errors.New("its parameters are a list where an object belongs"))
			}
			var f field
			walk(value, "{}", func(member item) { f.take(name, member) })
			value, err = f.value, cmp.Or(err, f.err)
		}
		return value
	}
	switch {
	case m.hasMethod("resources/read"), m.hasMethod("resources/subscribe"), m.hasMethod("resources/unsubscribe"):
		call = resourceCall(get("uri"))
	case m.hasMethod(MethodListen):
		if call = resourceCall(get("notifications", "resourceSubscriptions")); call.Arguments == nil && err == nil {
			return Call{}, false, nil
		}
	case m.hasMethod(rules.PromptTool):
		call = Call{rules.PromptTool, get("arguments")}
	case m.hasMethod(rules.CompletionTool):
		call = Call{rules.CompletionTool,
			completed(get("context", "arguments"), get("argument", "name"), get("argument", "value"))}
	default:
		return Call{}, false, nil
	}
	return call, true, cmp.Or(m.id.err, err)
}

func resourceCall(uri []byte) Call {
	if uri == nil {
		return Call{Tool: rules.ResourceTool}
	}
	return Call{rules.ResourceTool, Set(nil, "uri", uri)}
}

// completed adds the argument that is being completed to those that are already filled in.
func completed(arguments, name, value []byte) []byte {
	earlier := Get(arguments, Text(name))
	switch {
	case value == nil || string(value) == `""` || bytes.Equal(earlier, value):
		return arguments
	case arguments != nil && string(arguments) != "null" && !IsObject(arguments):
		return arguments // which the guard cannot read, and says so
	case earlier != nil:
		value = Array(earlier, value)
	}
	return Set(arguments, Text(name), value)
}

// A field is a member on which a verdict depends.
type field struct {
	value []byte
	err   error // it is repeated, or spelled so that only some readers find it
}

// take records a member if some reader would file it under name.
func (f *field) take(name string, member item) {
	exact := string(member.name) == name
	if f.err == nil && (exact && f.value != nil || !exact && resembles(member.name, name)) {
		f.err = fmt.Errorf("%q must appear once, spelled exactly so", name)
	}
	if exact {
		f.value = member.value
	}
}

// resembles reports whether text equals want to a reader that folds case, as
// Go's and .NET's do, or stops at a NUL, as those in C do.
func resembles(text []byte, want string) bool {
	text, _, _ = bytes.Cut(text, []byte{0})
	return bytes.EqualFold(text, []byte(want))
}
