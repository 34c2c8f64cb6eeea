// Package jsonrpc reads and writes newline-delimited JSON-RPC as raw bytes.
//
// Nothing here decodes a message and encodes it again, so what a relay does not
// change on purpose keeps its spelling. Unless stated otherwise, returned slices
// point into the input.
package jsonrpc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/text"
)

// The methods that more than one part of a relay acts on.
const (
	MethodCall      = "tools/call"
	MethodListen    = "subscriptions/listen" // answered only when the subscription ends
	MethodCancelled = "notifications/cancelled"
)

const maxBatch = 10_000

var errNotMessage = fmt.Errorf("it is neither a JSON object nor a batch of 1 to %d of them", maxBatch)

// A Message is one JSON-RPC message. Values are as written, and nil when absent.
type Message struct {
	Text                      []byte
	Method                    string // decoded
	ID, Params, Result, Error []byte
	Versioned                 bool  // it has a "jsonrpc" member
	Batched                   bool  // it came in a batch
	Fault                     error // why it must not be relayed

	// Screened reports that a server may act on text in the message, and Call holds that
	// text. Only [Inspect] sets them.
	Screened bool
	Call     Call

	id, method, params field
}

// Trim returns the JSON text of a line: the line without a byte order mark,
// surrounding white space and its line end.
func Trim(line []byte) []byte { return bytes.Trim(text.TrimBOM(line), " \t\r\n") }

// Parse reads the envelope of text and reports whether text is an object. It
// does not validate, and on failure returns the members it had read so far.
func Parse(text []byte) (m Message, ok bool) {
	ok = walk(text, "{}", func(member item) {
		switch string(member.name) {
		case "jsonrpc":
			m.Versioned = true
		case "result":
			m.Result = member.value
		case "error":
			m.Error = member.value
		default:
			m.id.take("id", member)
			m.method.take("method", member)
			m.params.take("params", member)
		}
	})
	m.Text, m.ID, m.Params, m.Method = text, m.id.value, m.params.value, Text(m.method.value)
	return m, ok
}

// ParseLine parses the message on a line, or each member of a batch. A blank line has
// none. fault, if not nil, is the Fault of them all.
func ParseLine(line []byte, fault error) (messages []*Message) {
	add := func(text []byte, batched bool) {
		m, ok := Parse(text)
		m.Batched, m.Fault = batched, fault
		if !ok {
			m.Fault = cmp.Or(fault, errNotMessage)
		}
		messages = append(messages, &m)
	}
	text := Trim(line)
	isBatch := walk(text, "[]", func(member item) {
		if len(messages) <= maxBatch {
			add(member.value, true)
		}
	})
	if isBatch && len(messages) > 0 && len(messages) <= maxBatch {
		return messages
	}
	messages = nil
	if len(text) > 0 || fault != nil {
		add(text, false)
	}
	return messages
}

// IsRequest reports whether m expects a response.
func (m *Message) IsRequest() bool { return m.ID != nil && m.Method != "" }

// IsPlainRequest reports whether m is a request of the given method that breaks no rule of JSON-RPC 2.0.
func (m *Message) IsPlainRequest(method string) bool {
	return m.Method == method && m.Result == nil && string(Get(m.Text, "jsonrpc")) == `"2.0"` &&
		Validate(m.Text) == nil && usableID(m.ID)[0] != 'n'
}

// IsResponse reports whether m answers a request.
func (m *Message) IsResponse() bool {
	return m.Method == "" && m.method.err == nil && (m.Result != nil || m.Error != nil)
}

// IsStateless reports whether m is a request of revision 2026-07-28 or later, which has no initialize.
func (m *Message) IsStateless() bool {
	return mcp.IsModernProtocol(Text(Get(m.Params, "_meta", mcp.MetaKeyProtocolVersion)))
}

// Stub returns a copy of no more than it takes to answer m.
func (m *Message) Stub() *Message {
	return &Message{ID: bytes.Clone(m.ID), Method: m.Method, Batched: m.Batched}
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

// Notification returns a notification without parameters.
func Notification(method string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%s}`, Quote(method))
}

// Cancellation returns the notification that cancels the request with the given id.
func Cancellation(id []byte) []byte {
	return SetPath(Notification(MethodCancelled), id, "params", "requestId")
}

// Request returns a request. id and params are JSON.
func Request(id []byte, method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%s,"params":%s}`, id, Quote(method), params)
}

// Result returns the response that answers id, spelled as given, with result.
func Result(id, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, usableID(id), result)
}

// Errorf returns the response that answers id, spelled as given, with an error.
func Errorf(id []byte, code int, format string, args ...any) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, usableID(id), code,
		Quote(fmt.Sprintf(format, args...)))
}

// Rejection returns the errors that answer a client's message with a Fault. toServer is
// nil unless m is a response: then the id is the server's, and it is the server that waits.
func (m *Message) Rejection() (toClient, toServer []byte) {
	const reason = "sinkguard did not forward the message: %v"
	code := mcp.INVALID_REQUEST
	if _, ok := errors.AsType[syntaxError](m.Fault); ok {
		code = mcp.PARSE_ERROR
	} else if errors.Is(m.Fault, errNoTool) {
		code = mcp.INVALID_PARAMS
	}
	if m.IsResponse() && m.ID != nil {
		return Errorf(nil, code, reason, m.Fault), Errorf(m.ID, mcp.INTERNAL_ERROR, reason, m.Fault)
	}
	return Errorf(m.ID, code, reason, m.Fault), nil
}

// usableID returns id if it is a valid string or number, and otherwise null.
func usableID(id []byte) []byte {
	if Validate(id) == nil && (id[0] == '"' || id[0] == '-' || '0' <= id[0] && id[0] <= '9') {
		return id
	}
	return []byte("null")
}
