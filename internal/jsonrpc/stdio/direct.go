package stdio

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// answer hands a plain call to a known tool straight to its handler. The dispatch of mcp-go would decode it
// several times and build the response from maps, which takes a good part of a short command's time.
// All else goes to mcp-go, which knows the errors, tasks and revision 2026-07-28.
func (s *service) answer(ctx context.Context, m *jsonrpc.Message) []byte {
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
		return s.Handle(ctx, s.tools, m.Text)
	}
	return s.respond(m.Text, func() ([]byte, error) {
		result, err := s.middleware(tool.Handler)(ctx, mcp.CallToolRequest{Params: params})
		if err != nil {
			return nil, err
		}
		encoded, err := encodeResult(result)
		return jsonrpc.Result(m.ID, encoded), err
	})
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
