package jsonrpc

import (
	"errors"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
)

// Code returns the error code for a message that was rejected with err, an error of
// this package.
func Code(err error) int {
	if _, ok := errors.AsType[syntaxError](err); ok {
		return mcp.PARSE_ERROR
	}
	if errors.Is(err, errNoTool) {
		return mcp.INVALID_PARAMS
	}
	return mcp.INVALID_REQUEST
}

// Notification returns a notification without parameters.
func Notification(method string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%s}`, Quote(method))
}

// Cancellation returns the notification that cancels the request with the given id.
func Cancellation(id []byte) []byte {
	return SetPath(Notification("notifications/cancelled"), id, "params", "requestId")
}

// Request returns a request. id and params are JSON.
func Request(id []byte, method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%s,"params":%s}`, id, Quote(method), params)
}

// Result returns the response that answers id, spelled as given, with result.
func Result(id, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, usableID(id), result)
}

// Error returns the response that answers id, spelled as given, with an error.
func Error(id []byte, code int, message string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, usableID(id), code,
		Quote(message))
}

// ErrorWithData is Error with the given JSON as the error's data.
func ErrorWithData(id []byte, code int, message string, data []byte) []byte {
	return SetPath(Error(id, code, message), data, "error", "data")
}

// usableID returns id if it is a valid string or number, and otherwise null.
func usableID(id []byte) []byte {
	if Validate(id) == nil && (id[0] == '"' || id[0] == '-' || '0' <= id[0] && id[0] <= '9') {
		return id
	}
	return []byte("null")
}
