//go:build unix

package proc

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// Process is one process at one moment.
type Process struct {
	PID, Parent int
	Name        string
	Zombie      bool
}

// Descendants lists the processes beneath pid, parents first. A process for
// which skip is true is left out with all beneath it; skip may be nil.
func Descendants(pid int, skip func(pid int) bool) []Process {
	children := map[int][]Process{}
	for _, p := range list() {
		if skip == nil || !skip(p.PID) {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	found := children[pid]
	delete(children, pid)
	for i := 0; i < len(found); i++ {
		parent := found[i].PID
		found = append(found, children[parent]...)
		delete(children, parent) // the list is not one instant's, so it could hold a cycle
	}
	return found
}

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

// Sweep kills and reaps this process's descendants, but for the subtrees that
// spare (which may be nil) names. It reports whether they are all gone: it
// gives up on one that is stuck in the kernel.
func Sweep(spare func(pid int) bool, ended func(pid int, status syscall.WaitStatus)) bool {
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if !Reap(ended) {
			return true
		}
		left := Descendants(os.Getpid(), spare)
		if len(left) == 0 {
			return true
		}
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have ended by itself
		}
	}
	return false
}
