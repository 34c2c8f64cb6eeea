package wire

import "fmt"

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
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, usableID(id), code, Quote(message))
}

// usableID returns id if it is a valid string or number, and otherwise null.
func usableID(id []byte) []byte {
	if Validate(id) == nil && (id[0] == '"' || id[0] == '-' || '0' <= id[0] && id[0] <= '9') {
		return id
	}
	return []byte("null")
}
