// Command unsafe-server serves the deliberately vulnerable test tools on stdio.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

func main() {
	s := unsafeserver.New(".")
	var splices []unsafeserver.Splice
	if len(os.Args) > 1 && json.Unmarshal([]byte(os.Args[1]), &splices) != nil {
		log.Fatal("the argument is not a JSON list of splices")
	}
	for _, splice := range splices {
		s.AddTool(mcp.NewTool(splice.Tool), unsafeserver.Handler(".", splices))
	}
	if err := server.ServeStdio(s); err != nil {
		log.Fatal(err)
	}
}
