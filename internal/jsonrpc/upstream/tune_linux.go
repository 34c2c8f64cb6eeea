package upstream

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// enlargePipe lets a message somewhat over the default 64 KiB cross a pipe in one
// write. A user at the kernel's quota keeps the default.
func enlargePipe(pipe *os.File) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 256<<10) }
