// Command demo puts sinkguard in front of a vulnerable MCP server, and plays a
// model that calls it. Everything happens in a temporary folder.
//
//	go run ./examples/demo
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/middleware/shelltool"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/sink"
)

var calls = []struct{ tool, argument, value string }{
	{"check_issue", "repo", "octo/hello"},
	{"check_issue", "repo", "octo/hello; touch pwned"},
	{"execute_command", "command", `printf 'pear\nplum\nfig\n' > fruit.txt && grep p fruit.txt | wc -l`},
	{"execute_command", "command", "sudo rm fruit.txt"},
}

func main() {
	run := demo
	if len(os.Args) > 1 && os.Args[1] == "upstream" {
		run = vulnerableServer
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// vulnerableServer splices an argument into a shell line, as many real ones do.
func vulnerableServer() error {
	s := server.NewMCPServer("issues", "1.0.0")
	s.AddTool(mcp.NewTool("check_issue", mcp.WithString("repo")),
		func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			out, err := exec.CommandContext(ctx, "sh", "-c", "echo no open issues in "+request.GetString("repo", "")).Output()
			return mcp.NewToolResultText(string(out)), err
		})
	return server.ServeStdio(s)
}

func demo() (err error) {
	dir, err := os.MkdirTemp("", "demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	root := filepath.Join(dir, "project")
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}

	guard, err := sink.New(sink.Config{ShellArgs: []string{"repo"}})
	if err != nil {
		return err
	}
	executor, err := shellexec.New(shellexec.Config{Root: root, StateDir: filepath.Join(dir, "state")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	tools := server.NewMCPServer("sinkguard", "demo")
	shelltool.Register(tools, executor)

	self, err := os.Executable()
	if err != nil {
		return err
	}
	upstream := exec.Command(self, "upstream")
	upstream.Dir = root
	requests, toProxy := io.Pipe()
	fromProxy, replies := io.Pipe()
	done := make(chan error)
	go func() {
		done <- proxy.Run(context.Background(), proxy.Config{Command: upstream, Guard: guard, Tools: tools, Stdin: requests, Stdout: replies})
	}()
	model := client.NewClient(transport.NewIO(fromProxy, toProxy, nil))
	return errors.Join(play(context.Background(), model), model.Close(), <-done)
}

func play(ctx context.Context, model *client.Client) error {
	if err := model.Start(ctx); err != nil {
		return err
	}
	if _, err := model.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		return err
	}
	for _, call := range calls {
		result, err := model.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
			Name: call.tool, Arguments: map[string]string{call.argument: call.value},
		}})
		if err != nil {
			return err
		}
		text := strings.TrimSpace(mcp.GetTextFromContent(result.Content[0]))
		fmt.Printf("> %s  %s: %s\n  %s\n\n", call.tool, call.argument, call.value, strings.ReplaceAll(text, "\n", "\n  "))
	}
	return nil
}
