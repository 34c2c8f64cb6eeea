//go:build unix

package bashtest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

// forgetLauncher keeps from shells what the test's own launcher handed down. An
// open descriptor changes the number that bash picks for {name}>, and a signal
// that is ignored, as under nohup or &, can be neither trapped nor fatal. Core
// dumps go off, as they are for commands.
var forgetLauncher = sync.OnceValue(func() error {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} { // Go resets the others itself
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig) // a child gets the default for a caught signal
		}
	}
	return errors.Join(ipc.WithholdInherited(), syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}))
})

// NeedBash skips a test on a machine without bash 5.2 or later. In CI on Linux it fails instead.
func NeedBash(t testing.TB) {
	t.Helper()
	check(t, forgetLauncher())
	err := exec.CommandContext(t.Context(), "bash", "-c", "((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 502))").Run()
	if err != nil && os.Getenv("CI") == "true" && runtime.GOOS == "linux" {
		t.Fatalf("CI needs bash 5.2 or later: %v", err)
	} else if err != nil {
		t.Skip("needs bash 5.2 or later")
	}
}

// Bash runs script with real bash in a new fixture.
func Bash(t testing.TB, script string) Outcome {
	t.Helper()
	return BashIn(t, Fixture(t, script), script)
}

// BashIn runs script with real bash in dir.
func BashIn(t testing.TB, dir, script string) Outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stdout strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.WaitDelay = dir, Env(), &stdout, time.Minute
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited && !errors.Is(err, exec.ErrWaitDelay) {
		check(t, err)
	}
	return Observe(t, cmd.Dir, stdout.String(), cmd.ProcessState.ExitCode())
}
