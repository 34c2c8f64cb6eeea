// Command unsafe-server serves the deliberately vulnerable test tools on stdio.
package main

import (
	"log"

	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

func main() {
	if err := server.ServeStdio(unsafeserver.New(".")); err != nil {
		log.Fatal(err)
	}
}
