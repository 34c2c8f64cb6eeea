//go:build unix

package upstream

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// A group is a process group and its watchdog.
type group struct {
	id       int
	watchdog *exec.Cmd // nil where there is no /bin/sh
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = !cmd.SysProcAttr.Setsid, 0
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &group{id: cmd.Process.Pid, watchdog: watch(cmd.Process.Pid)}, nil
}

// watch starts a shell that kills group id when a pipe from this process closes,
// as it does even on SIGKILL. The parent-death signal is not enough: only Linux
// has it, and it misses the real server behind a launcher such as npx.
func watch(id int) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$1"`, "sinkguard-watchdog", strconv.Itoa(id))
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return nil
	}
	return cmd
}

// end terminates the group, and kills what is left of it after grace.
func (g *group) end(grace time.Duration) {
	deadline := time.Now().Add(grace)
	for alive := g.signal(syscall.SIGTERM); alive; alive = g.signal(0) {
		if time.Now().After(deadline) {
			g.signal(syscall.SIGKILL)
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill()
		_ = g.watchdog.Wait()
	}
}

// signal reports whether the group had a member to receive sig.
func (g *group) signal(sig syscall.Signal) bool { return syscall.Kill(-g.id, sig) == nil }

func inode(file *os.File) uint64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}
