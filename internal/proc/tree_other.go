//go:build unix && !linux

package proc

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// CanAdopt says whether Adopt works on this system.
const CanAdopt = false

// Adopt does nothing here: an orphan goes to init, and can then be reached
// only through its process group.
func Adopt() error { return nil }

// Memory is not measured here.
func Memory(int) int64 { return 0 }

func list() []Process {
	ps := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "comm=")
	out, err := ps.Output()
	if err != nil {
		return nil
	}
	var all []Process
	for line := range strings.Lines(string(out)) {
		var p Process
		var state string
		if _, err := fmt.Sscan(line, &p.PID, &p.Parent, &state, &p.Name); err == nil && p.PID != ps.Process.Pid {
			p.Name, p.Zombie = filepath.Base(p.Name), strings.HasPrefix(state, "Z")
			all = append(all, p)
		}
	}
	return all
}
