package gate

import "github.com/mark3labs/mcp-go/mcp"

// A RefusalError is a refusal as a JSON-RPC error, for a request that has no tool result.
type RefusalError struct {
	Message string
	Data    any // the details that a tool result has in its _meta
}

// AsError converts a refusal that this package built.
func AsError(refusal *mcp.CallToolResult) *RefusalError {
	return &RefusalError{mcp.GetTextFromContent(refusal.Content[0]), refusal.Meta.AdditionalFields[refusalKey]}
}

func (e *RefusalError) Error() string { return e.Message }

// JSONRPCError implements server.JSONRPCErrorProvider.
func (e *RefusalError) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{Error: mcp.NewJSONRPCErrorDetails(mcp.INVALID_REQUEST, e.Message, e.Data)}
}
