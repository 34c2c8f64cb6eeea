package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Process is a snapshot of one process.
type Process struct {
	PID, Parent int
	Name        string
	Zombie      bool
	Busy        bool // it is running, ready to run, or waiting for a disk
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

// maxDepth ends the walk if reused process ids form a cycle.
const maxDepth = 256

// UnderSinkguard reports whether an ancestor of this process is a sinkguard
// that serves a client, or one of the helpers that run commands for it.
func UnderSinkguard() bool {
	for pid, depth := os.Getppid(), 0; pid > 0 && depth < maxDepth; depth++ {
		if isSinkguard(Argv(pid)) {
			return true
		}
		p, _ := Find(pid)
		pid = p.Parent
	}
	return false
}

func isSinkguard(argv []string) bool {
	if strings.HasPrefix(argv[0], "sinkguard-") { // a helper's role
		return true
	}
	name := filepath.Base(argv[0])
	return (name == "sinkguard" || name == filepath.Base(os.Args[0])) &&
		(slices.Contains(argv[1:], "serve") || slices.Contains(argv[1:], "proxy"))
}
