//go:build unix

package proc

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// Reap collects every child that has ended, tells ended (which may be nil)
// about each, and reports whether any child is still running.
func Reap(ended func(pid int, status syscall.WaitStatus)) (running bool) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return false
		case pid == 0:
			return true
		case ended != nil:
			ended(pid, status)
		}
	}
}

// Sweep kills and reaps this process's descendants, except the subtrees for which
// skip (which may be nil) is true. It reports whether they are all gone: it
// gives up on one that is stuck in the kernel.
func Sweep(skip func(pid int) bool, ended func(pid int, status syscall.WaitStatus)) bool {
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if !Reap(ended) {
			return true
		}
		left := Descendants(os.Getpid(), skip)
		if len(left) == 0 {
			return true
		}
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have ended by itself
		}
	}
	return false
}
