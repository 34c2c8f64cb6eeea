//go:build !linux

package proc

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// CanAdopt says whether Adopt works on this system.
const CanAdopt = false

// Adopt does nothing here: an orphan goes to init, and can then be reached only through its process group.
func Adopt() error { return nil }

// Find returns the process with the given id. ok is false if it is gone.
func Find(pid int) (p Process, ok bool) {
	for _, p := range ps("-p", strconv.Itoa(pid)) {
		return p, true
	}
	return Process{}, false
}

// Argv returns the arguments of a process, split at spaces, or one empty string if it is gone.
func Argv(pid int) []string {
	out, _ := exec.Command("/bin/ps", "-ww", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
	return strings.Split(strings.TrimSpace(string(out)), " ")
}

// AnyInherits reports whether text is in the environment of one of the user's processes.
func AnyInherits(text string) bool {
	out, _ := exec.Command("/bin/ps", "-xwwE", "-o", "command=").Output()
	return strings.Contains(string(out), text)
}

// Writes finds no file on this system.
func Writes(int, []string) string { return "" }

// Writer finds no process on this system.
func Writer([]string) (p Process, file string, ok bool) { return Process{}, "", false }

// Memory is not measured here.
func Memory(int) int64 { return 0 }

func list() []Process { return ps("-A") }

func ps(selection ...string) (all []Process) {
	cmd := exec.Command("/bin/ps", append(selection, "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "comm=")...)
	out, _ := cmd.Output()
	for line := range strings.Lines(string(out)) {
		var p Process
		var state string
		if _, err := fmt.Sscan(line, &p.PID, &p.Parent, &state, &p.Name); err == nil && p.PID != cmd.Process.Pid {
			p.Name, p.Zombie = filepath.Base(p.Name), strings.HasPrefix(state, "Z")
			all = append(all, p)
		}
	}
	return all
}

// RelaxTimers does nothing here.
func RelaxTimers() {}

// RestoreTimers does nothing here.
func RestoreTimers() {}
