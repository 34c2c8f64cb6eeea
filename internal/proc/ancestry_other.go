//go:build !linux

package proc

import (
	"os/exec"
	"strconv"
	"strings"
)

// describe returns a process's parent and arguments, or zero values.
func describe(pid int) (parent int, argv []string) {
	output, _ := exec.Command("/bin/ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
	fields := strings.Fields(string(output))
	if len(fields) == 0 {
		return 0, nil
	}
	parent, _ = strconv.Atoi(fields[0])
	return parent, fields[1:]
}
