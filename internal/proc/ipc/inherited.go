//go:build unix

package ipc

import (
	"os"
	"strconv"
	"syscall"
)

// WithholdInherited keeps from this process's children every descriptor that it
// was started with, other than the standard three. Go passes those on by default.
func WithholdInherited() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer CloseAll(dir)
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
