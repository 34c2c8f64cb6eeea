// Command unsafe-server serves the deliberately vulnerable test tools on stdio.
package main

import (
	"log"
	"os"

	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

func main() {
	s := unsafeserver.New(".")
	if len(os.Args) > 1 && os.Args[1] == unsafeserver.SplicesArg {
		s = unsafeserver.NewSplicing(".")
	}
	if err := server.ServeStdio(s); err != nil {
		log.Fatal(err)
	}
}
