// Package jsonrpc reads and writes newline-delimited JSON-RPC as raw bytes.
//
// Nothing here decodes a message and encodes it again, so what a relay does not
// change on purpose keeps its spelling. Unless stated otherwise, returned slices
// point into the input.
package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Trim returns the JSON text of a line: the line without a byte order mark,
// surrounding white space and its line end.
func Trim(line []byte) []byte {
	line = text.TrimBOM(line)
	line = line[skipSpace(line, 0):]
	for len(line) > 0 && isSpace(line[len(line)-1]) {
		line = line[:len(line)-1]
	}
	return line
}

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

type syntaxError string

func (e syntaxError) Error() string { return string(e) }

// MaxBatch is the most members that a batch may have.
const MaxBatch = 10_000

// Batch returns the members of text if it is an array of 1 to [MaxBatch].
func Batch(text []byte) ([][]byte, bool) {
	elements, ok := firstElements(text, MaxBatch)
	return elements, ok && len(elements) > 0
}

// ErrNotMessage reports JSON that is no message.
var ErrNotMessage = fmt.Errorf("it is neither a JSON object nor a batch of 1 to %d of them", MaxBatch)

// Split returns the members of a batch, or else text alone.
func Split(text []byte) (messages [][]byte, batched bool) {
	if batch, ok := Batch(text); ok {
		return batch, true
	}
	return [][]byte{text}, false
}

// A Message is the envelope of one JSON-RPC message. Values are as written, and
// nil when absent.
type Message struct {
	Method                    string // decoded
	ID, Params, Result, Error []byte
	// Versioned reports that the message has a "jsonrpc" member.
	Versioned bool

	id, method, params field
}

// Parse reads the envelope of text and reports whether text is an object. It
// does not validate, and on failure returns the members it had read so far.
func Parse(text []byte) (m Message, ok bool) {
	ok = members(text, func(mem member) {
		name := unquote(mem.name)
		switch string(name) {
		case "jsonrpc":
			m.Versioned = true
		case "result":
			m.Result = mem.value
		case "error":
			m.Error = mem.value
		default:
			_ = m.id.take("id", name, mem.value) ||
				m.method.take("method", name, mem.value) ||
				m.params.take("params", name, mem.value)
		}
	})
	m.ID, m.Params, m.Method = m.id.value, m.params.value, Text(m.method.value)
	return m, ok
}

// IsRequest reports whether m expects a response.
func (m *Message) IsRequest() bool { return m.ID != nil && m.Method != "" }

// IsResponse reports whether m answers a request.
func (m *Message) IsResponse() bool {
	return m.Method == "" && !m.method.ambiguous && (m.Result != nil || m.Error != nil)
}

// IsStateless reports whether a request with these parameters is of revision
// 2026-07-28 or later, which has no initialize.
func IsStateless(params []byte) bool {
	return mcp.IsModernProtocol(Text(Get(params, "_meta", mcp.MetaKeyProtocolVersion)))
}

// A Call is the subject of a tools/call message.
type Call struct {
	Tool      string
	Arguments []byte // as written; nil when absent
}

// Call reports whether any server might take m for a tools/call, and returns
// the call. It fails if servers could disagree on that, or on the tool or its
// arguments. Success means that only for text that passed [Validate].
func (m *Message) Call() (call Call, ok bool, err error) {
	if m.method.ambiguous {
		return call, false, ambiguous("method")
	}
	if v := m.method.value; v != nil && !isString(v) && string(v) != "null" {
		return call, false, errors.New(`"method" is not a string`)
	}
	if !resembles(bytes.TrimSpace(unquote(m.method.value)), "tools/call") {
		return call, false, nil
	}

	var name, arguments field
	members(m.Params, func(mem member) {
		key := unquote(mem.name)
		_ = name.take("name", key, mem.value) || arguments.take("arguments", key, mem.value)
	})
	call = Call{Tool: Text(name.value), Arguments: arguments.value}
	switch {
	case m.id.ambiguous:
		err = ambiguous("id")
	case m.params.ambiguous:
		err = ambiguous("params")
	case name.ambiguous:
		err = ambiguous("name")
	case arguments.ambiguous:
		err = ambiguous("arguments")
	case !isString(name.value):
		err = errNoTool
	case bytes.IndexByte(unquote(name.value), 0) >= 0:
		err = errors.New(`"name" holds a NUL character`)
	}
	return call, true, err
}

var errNoTool = errors.New(`"params" is not an object with a string "name"`)

func ambiguous(name string) error {
	return fmt.Errorf("%q must appear once, spelled exactly so", name)
}

// A field is a member on which a verdict depends.
type field struct {
	value     []byte
	ambiguous bool // repeated, or spelled so that only some readers find it
}

// take records value if some reader would file it under want.
func (f *field) take(want string, name, value []byte) bool {
	switch {
	case string(name) == want:
		f.ambiguous = f.ambiguous || f.value != nil
		f.value = value
	case resembles(name, want):
		f.ambiguous = true
	default:
		return false
	}
	return true
}

// resembles reports whether text equals want to a reader that folds case, as
// Go's and .NET's do, or stops at a NUL, as those in C do.
func resembles(text []byte, want string) bool {
	if i := bytes.IndexByte(text, 0); i >= 0 {
		text = text[:i]
	}
	return bytes.EqualFold(text, []byte(want))
}

// Key returns a map key for a request id. Spellings that a peer may swap when it
// echoes the id, such as "\u0061" and "a", or 1.0 and 1, have the same key.
func Key(id []byte) string {
	if isString(id) {
		return `"` + Text(id)
	}
	if bytes.ContainsAny(id, ".eE") {
		if f, err := strconv.ParseFloat(string(id), 64); err == nil {
			return strconv.FormatFloat(f, 'f', -1, 64)
		}
	}
	return string(id)
}
