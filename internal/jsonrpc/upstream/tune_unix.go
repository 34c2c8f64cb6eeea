//go:build unix && !linux

package upstream

import (
	"os"
	"syscall"
)

func dieWithParent(*syscall.SysProcAttr) {}

func enlargePipe(*os.File) {}
