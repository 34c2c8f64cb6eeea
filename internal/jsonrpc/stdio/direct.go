package stdio

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// A Dispatcher answers messages, as a [server.MCPServer] does. A reply may be a json.RawMessage.
type Dispatcher interface {
	HandleMessage(ctx context.Context, message json.RawMessage) mcp.JSONRPCMessage
}

// A directCall hands one request to its handler. The dispatch of mcp-go would decode it several
// times and build the response from maps, which takes a good part of a short command's time.
type directCall struct {
	id      []byte
	request mcp.CallToolRequest
	handler server.ToolHandlerFunc
}

// dispatcher returns a directCall for a plain call to a known tool. All else goes to mcp-go,
// which knows the errors, tasks and revision 2026-07-28.
func (s *service) dispatcher(m *jsonrpc.Message) Dispatcher {
	call, plain, err := m.ToolCall()
	tool := s.tools.GetTool(call.Tool)
	plain = plain && err == nil && m.IsPlainRequest(jsonrpc.MethodCall) && jsonrpc.IsObject(call.Arguments)
	params := mcp.CallToolParams{Name: call.Tool, RawArguments: call.Arguments}
	for name, value := range jsonrpc.Members(m.Params) {
		if name != "name" && name != "arguments" {
			plain = plain && name == "_meta" && json.Unmarshal(value, &params.Meta) == nil && !m.IsStateless()
		}
	}
	if !plain || tool == nil || s.middleware == nil {
		return s.tools
	}
	return &directCall{m.ID, mcp.CallToolRequest{Params: params}, s.middleware(tool.Handler)}
}

func (c *directCall) HandleMessage(ctx context.Context, _ json.RawMessage) mcp.JSONRPCMessage {
	result, err := c.handler(ctx, c.request)
	var encoded []byte
	if err == nil {
		encoded, err = encodeResult(result)
	}
	if err != nil {
		return json.RawMessage(jsonrpc.Errorf(c.id, mcp.INTERNAL_ERROR, "%v", err))
	}
	return json.RawMessage(jsonrpc.Result(c.id, encoded))
}

// encodeResult is json.Marshal, with a short way for a successful result of one text and a structure.
func encodeResult(r *mcp.CallToolResult) ([]byte, error) {
	if r.IsError || r.Meta != nil || r.StructuredContent == nil || len(r.Content) != 1 {
		return json.Marshal(r)
	}
	structured, err := json.Marshal(r.StructuredContent)
	text := jsonrpc.Quote(mcp.GetTextFromContent(r.Content[0]))
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"structuredContent":%s}`, text, structured), err
}
