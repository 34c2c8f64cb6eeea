package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
)

const (
	enterRole proc.Role = "sinkguard-sandbox"
	probeRole proc.Role = "sinkguard-probe"
)

func init() {
	enterRole.Play(enter)
	probeRole.Play(tryTier)
}

// Command prepares a process that runs as role, confined by spec. For the Namespaces
// tier, it must be started by a process that Isolate and InitNamespaces have set up.
func Command(spec *Spec, role proc.Role) *exec.Cmd {
	if spec.Tier == Seatbelt {
		return seatbeltCommand(*spec, role)
	}
	cmd := enterRole.Command(append([]string{string(role)}, spec.args()...)...)
	switch {
	case spec.mountsOnly():
		// A user namespace of its own keeps the tree from tracing the others, as Landlock would.
		cmd.SysProcAttr = newUser(unix.CLONE_NEWNS)
	case spec.Tier == Namespaces:
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	}
	return cmd
}

// enter confines one thread and then re-executes the program from it, so that
// every thread of the new process is confined.
func enter(args []string) error {
	spec, err := parseSpec(args[1:])
	if err != nil {
		return err
	}
	// When memory runs out the kernel should pick a command, not the server. It is only a preference.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("900"), 0)
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return os.NewSyscallError("setrlimit", err)
	}
	if err := confineThread(spec); err != nil {
		return err
	}
	return os.NewSyscallError("exec", syscall.Exec(proc.Self(), args[:1], os.Environ()))
}

func confineThread(spec *Spec) error {
	if spec.Tier == None {
		return nil
	}
	runtime.LockOSThread()
	if spec.Tier == Namespaces {
		if err := arrangeMounts(spec); err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl(PR_SET_NO_NEW_PRIVS)", err)
	}
	if err := restrictPaths(spec); err != nil {
		return fmt.Errorf("restrict paths: %w", err)
	}
	if err := restrictSyscalls(spec); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return dropCapabilities()
}

// dropCapabilities drops them all, except that root keeps those that override file
// ownership, so that it can work in a checkout that another user owns; Landlock
// and read-only mounts hold against them. With no_new_privs, exec adds none back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	var keep uint32
	if os.Geteuid() == 0 {
		keep = held[0].Permitted & (1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID)
	}
	kept := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return os.NewSyscallError("capset", unix.Capset(&header, &kept[0]))
}

// DisablePtrace stops this process's children from tracing it or taking its descriptors.
func DisablePtrace() error {
	return os.NewSyscallError("prctl(PR_SET_DUMPABLE)", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
