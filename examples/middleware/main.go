// Command middleware is a stdio MCP server with sinkguard in front of its tool.
//
// Every argument is screened for shell syntax except body, which is prose. A
// comment on "owner/name" is accepted, and one on "owner/name; id" is refused.
// With -mode warn that call runs, and the finding is only logged to stderr.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/sink"
)

func main() {
	mode := flag.String("mode", "deny", "deny or warn")
	flag.Parse()

	guard, err := sink.New(sink.Config{
		Mode:             sink.Mode(*mode),
		ScreenAllStrArgs: true,
		FreeTextArgs:     []string{"body"},
	})
	if err != nil {
		log.Fatal(err)
	}

	s := server.NewMCPServer("issues", "1.0.0", middleware.Protect(guard))
	s.AddTool(mcp.NewTool("comment",
		mcp.WithDescription("Comment on a repository."),
		mcp.WithString("repo", mcp.Required(), mcp.Description("owner/name")),
		mcp.WithString("body", mcp.Required()),
	), comment)

	if err := server.ServeStdio(s); err != nil {
		log.Fatal(err)
	}
}

func comment(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	repo, body := request.GetString("repo", ""), request.GetString("body", "")
	return mcp.NewToolResultText(fmt.Sprintf("would comment on %s: %s", repo, body)), nil
}
