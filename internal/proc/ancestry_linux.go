package proc

import (
	"fmt"
	"os"
	"strings"
)

// describe returns a process's parent and arguments, or zero values.
func describe(pid int) (parent int, argv []string) {
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent)
	return parent, strings.Split(string(cmdline), "\x00")
}
