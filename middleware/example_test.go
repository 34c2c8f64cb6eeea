package middleware_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/sink"
)

func Example() {
	guard, err := sink.New(sink.Config{ShellArgs: []string{"repo"}})
	if err != nil {
		log.Fatal(err)
	}
	s := server.NewMCPServer("issues", "1.0.0", middleware.Protect(guard, middleware.WithLogger(zap.NewNop())))
	s.AddTool(mcp.NewTool("check_issue", mcp.WithString("repo")),
		func(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText("checked " + request.GetString("repo", "")), nil
		})

	for _, repo := range []string{"owner/name", "owner/name; id"} {
		reply := s.HandleMessage(context.Background(), fmt.Appendf(nil,
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"check_issue","arguments":{"repo":%q}}}`,
			repo))
		result := reply.(mcp.JSONRPCResponse).Result.(*mcp.CallToolResult)
		fmt.Printf("%s: refused=%v\n", repo, result.IsError)
	}
	// Output:
	// owner/name: refused=false
	// owner/name; id: refused=true
}

func ExampleWithAudit() {
	guard, err := sink.New(sink.Config{InstallerArgs: []string{"version"}})
	if err != nil {
		log.Fatal(err)
	}
	guarded := middleware.New(guard, middleware.WithAudit(zap.NewExample()), middleware.WithServerName("packages"))
	install := guarded(func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("installed"), nil
	})

	params := mcp.CallToolParams{Name: "install", Arguments: map[string]any{"version": "1.4.4"}}
	if _, err := install(context.Background(), mcp.CallToolRequest{Params: params}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"level":"info","msg":"tool call","version":1,"server":"packages","tool":"install","verdict":"allow","outcome":"allowed","arguments":[{"name":"version","type":"string","size":5,"version_like":true}]}
}
