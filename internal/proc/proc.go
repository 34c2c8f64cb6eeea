// Package proc inspects and ends process trees, and starts the running program
// again as a helper with a [Role]. The package that implements a role takes the
// process over from its init function, so importers need nothing in main.
package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Role is the name under which a helper process runs, as ps shows it.
type Role string

// Self returns a path that starts the running program. On Linux it works even
// after the file was replaced or hidden.
func Self() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // starting "" fails with a clear error
	return path
}

// Command prepares a process in this role. It inherits no environment.
func (r Role) Command(args ...string) *exec.Cmd {
	// The race detector would otherwise sleep for a second at every exit.
	return &exec.Cmd{
		Path: Self(), Args: append([]string{string(r)}, args...), Env: []string{"GORACE=atexit_sleep_ms=0"}, Dir: "/",
	}
}

// Play runs main and exits if this process was started in this role, and
// returns at once if not.
func (r Role) Play(main func(args []string) error) {
	if len(os.Args) == 0 || os.Args[0] != string(r) {
		return
	}
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Process is a snapshot of one process.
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
		delete(children, parent) // the list is not read atomically, so it could hold a cycle
	}
	return found
}

// UnderSinkguard reports whether an ancestor of this process is a sinkguard
// that serves a client, or one of the helpers that run commands for it.
func UnderSinkguard() bool {
	const maxDepth = 256 // reused process ids can form a cycle
	for pid, depth := os.Getppid(), 0; pid > 0 && depth < maxDepth; depth++ {
		argv := Argv(pid)
		name, serves := filepath.Base(argv[0]), slices.Contains(argv[1:], "serve") || slices.Contains(argv[1:], "proxy")
		isHelper := strings.HasPrefix(argv[0], "sinkguard-")
		if isHelper || serves && (name == "sinkguard" || name == filepath.Base(os.Args[0])) {
			return true
		}
		p, _ := Find(pid)
		pid = p.Parent
	}
	return false
}
