// Sinkguard stands between a model and the shell. It screens the arguments of
// MCP tool calls and runs shell commands under a policy.
//
// Run "sinkguard help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/text"
)

const (
	exitOK     = 0 // done or allowed
	exitFailed = 1 // refused or failed
	exitUsage  = 2 // wrong usage or config
)

// errReported ends a command with exitFailed and no message, for when the
// command has already said what it refused or what failed.
var errReported = errors.New("already reported")

// A usageError ends a command with exitUsage. Any other error gives exitFailed.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// usagef formats a usageError, as fmt.Errorf does.
func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func main() { os.Exit(run()) }

func run() int {
	// The first signal cancels the command's context, and a second one kills.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop)

	a := &app{log: newLogger(os.Stderr)}
	cmd, err := newRootCommand(a).ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "sinkguard:", text.Block(err.Error()))
	}
	switch {
	case !a.started:
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	case errors.As(err, new(usageError)):
		return exitUsage
	default:
		return exitFailed
	}
}
