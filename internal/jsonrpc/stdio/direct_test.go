package stdio

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

func TestADirectCallIsAnsweredAsMCPGoWould(t *testing.T) {
	tools := server.NewMCPServer("test", "1")
	tools.AddTool(mcp.NewTool("t"), func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if string(r.Params.RawArguments) == `{"fail":1}` {
			return nil, errors.New("failed")
		}
		result := mcp.NewToolResultStructured([]any{r.Params.RawArguments, r.Params.Meta}, "a\"<\n\xff")
		result.IsError = string(r.Params.RawArguments) == "{}"
		return result, nil
	})
	var direct bool
	s := &service{tools: tools, middleware: func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
		direct = true
		return next
	}}
	s.Session = NewSession(t.Context(), "test", jsonrpc.NewWriter(io.Discard), 1)
	defer s.Close(0)
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"a":1}}}`
	for _, tt := range []struct {
		old, new string
		direct   bool
	}{
		{"", "", true},
		{`"id":1`, `"id":"x"`, true},
		{`{"a":1}`, `{}`, true},
		{`"a"`, `"fail"`, true},
		{`"name"`, `"_meta":{"progressToken":2},"name"`, true},
		{`"name"`, `"_meta":{"` + mcp.MetaKeyProtocolVersion + `":"2026-07-28"},"name"`, false},
		{`"name"`, `"_meta":1,"name"`, false},
		{`"name"`, `"task":{},"name"`, false},
		{`"name"`, `"name":"u","name"`, false},
		{`"id":1`, `"id":null`, false},
		{`"id":1`, `"id":[]`, false},
		{`"method"`, `"Method"`, false},
		{`"params"`, `"Params"`, false},
		{`2.0`, `1.0`, false},
		{`"t"`, `"u"`, false},
		{`{"a":1}`, `[]`, false},
		{`{"a":1}`, `{"a":x}`, false},
	} {
		m, _ := jsonrpc.Parse([]byte(strings.Replace(call, tt.old, tt.new, 1)))
		var replies [2]any
		direct = false
		for i, text := range [][]byte{s.answer(t.Context(), &m), s.Handle(t.Context(), tools, m.Text)} {
			if text == nil {
				continue
			}
			if err := json.Unmarshal(text, &replies[i]); err != nil {
				t.Fatal(err)
			}
		}
		if direct != tt.direct || !reflect.DeepEqual(replies[0], replies[1]) {
			t.Errorf("%s: direct is %t, and the replies are %v", m.Text, direct, replies)
		}
	}
}
