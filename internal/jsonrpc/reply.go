package jsonrpc

import (
	"errors"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
)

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
