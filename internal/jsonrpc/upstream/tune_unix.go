//go:build unix && !linux

package upstream

import (
	"os"
	"syscall"
)

func dieWithParent(*syscall.SysProcAttr) {}

func widen(*os.File) {}
