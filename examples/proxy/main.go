// This example embeds the proxy in a program of its own, with rules set in Go.
// It guards the stdio server named on its command line:
//
//	go run ./examples/proxy npx some-server
//
// "sinkguard proxy -- npx some-server" does the same from a config file.
package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: proxy COMMAND [ARG...]")
	}
	if err := run(exec.Command(os.Args[1], os.Args[2:]...)); err != nil {
		log.Fatal(err)
	}
}

func run(server *exec.Cmd) error {
	guard, err := sink.New(sink.Config{
		Mode:             sink.Deny,
		ScreenAllStrArgs: true,
		FreeTextArgs:     []string{"body"},
		OnBlocked: func(tool string, d sink.Decision) {
			log.Printf("refused %q: %s", tool, d.Detail)
		},
	})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return proxy.Run(ctx, proxy.Config{Command: server, Guard: guard})
}
