//go:build unix

package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Under root, another user reads what tests write. A strict umask from the
// launcher would prevent that.
func init() { syscall.Umask(0o022) }

func runAsNobody(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
}

// checkOwner refuses a path that another user planted under a known name.
func checkOwner(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user", path)
	}
	return nil
}
