//go:build unix

package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os/exec"
	"strings"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

func ExampleRun() {
	guard, err := sink.New(sink.Config{ShellArgs: []string{"repo"}})
	if err != nil {
		log.Fatal(err)
	}

	// cat stands in for a server: it sends back whatever reaches it.
	var reached bytes.Buffer
	err = proxy.Run(context.Background(), proxy.Config{
		Command: exec.Command("cat"),
		Guard:   guard,
		Stdin: strings.NewReader(
			`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"clone","arguments":{"repo":"a/b; id"}}}` + "\n" +
				`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"clone","arguments":{"repo":"a/b"}}}`),
		Stdout: &reached,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(&reached)
	// Output:
	// {"jsonrpc":"2.0","method":"tools/call","params":{"name":"clone","arguments":{"repo":"a/b"}}}
}

func ExampleMerge() {
	guard, err := sink.New(sink.Config{ShellArgs: []string{"repo"}})
	if err != nil {
		log.Fatal(err)
	}
	// The client sees tools such as git__clone and notes__search.
	err = proxy.Merge(context.Background(), proxy.Config{}, proxy.Server{
		Name:    "git",
		Command: func() *exec.Cmd { return exec.Command("git-mcp-server") },
		Guard:   guard,
		Filter:  proxy.Filter{Deny: []string{"push"}},
	}, proxy.Server{
		Name:    "notes",
		Command: func() *exec.Cmd { return exec.Command("notes-mcp-server") },
		Guard:   guard,
	})
	if err != nil {
		log.Fatal(err)
	}
}
