// Package warmup overlaps the first steps of "sinkguard proxy" with the initialization of other packages.
//
// mcp-go imports a JSON Schema library whose init takes half of a start. This package is initialized
// before that one only as long as it imports nothing that depends on mcp-go. Each step is one whose
// result is kept, so the proxy does the same without it, only later.
package warmup

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
)

func init() {
	if len(os.Args) < 2 || os.Args[1] != "proxy" {
		return
	}
	go func() {
		// The runtime starts two threads for signals, and os tries out pidfds with a clone.
		unused := make(chan os.Signal, 1)
		signal.Notify(unused, syscall.SIGALRM)
		signal.Stop(unused)
		if self, err := os.FindProcess(os.Getpid()); err == nil {
			_ = self.Release()
		}
		preset.Names()
		if slices.Contains(os.Args, "--watch") {
			_ = intercept.Available()
		}
	}()
}
