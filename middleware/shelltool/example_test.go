//go:build unix

package shelltool_test

import (
	"fmt"
	"log"

	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/middleware/shelltool"
	"github.com/sinkguard/sinkguard/shellexec"
)

func ExampleRegister() {
	executor, err := shellexec.New(shellexec.Config{Root: ".", Profile: "readonly"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = executor.Close() }()

	s := server.NewMCPServer("my-server", "1.0.0")
	shelltool.Register(s, executor)
	fmt.Println(s.GetTool("execute_command").Tool.InputSchema.Required)
	// Output: [command]
}
