// Command shell is an MCP server with the execute_command tool, behind the guard.
//
//	go run ./examples/shell ~/project
package main

import (
	"errors"
	"log"
	"os"

	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/middleware/shelltool"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: shell WORKSPACE")
	}
	if err := serve(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(root string) error {
	// Every tool added to this server is screened, except ours: the policy judges those.
	guard, err := sink.New(sink.Config{ScreenAllStrArgs: true, Mode: sink.Deny})
	if err != nil {
		return err
	}
	executor, err := shellexec.New(shellexec.Config{
		Root: root,
		Deny: []policy.Rule{{Pattern: "git push --force", Message: "Push to a new branch instead."}},
	})
	if err != nil {
		return err
	}

	s := server.NewMCPServer("shell-example", "1.0.0", middleware.Protect(guard))
	shelltool.Register(s, executor)
	return errors.Join(server.ServeStdio(s), executor.Close())
}
