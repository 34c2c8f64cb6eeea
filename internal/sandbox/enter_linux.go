package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

const enterRole proc.Role = "sinkguard-sandbox"

func init() { enterRole.Play(enter) }

// Isolate prepares cmd to be the parent of confined trees, and returns their network. In the
// Namespaces tier, cmd becomes the first process of new namespaces, and must call [InitNamespaces].
// With network it stays in the machine's network; without, it gets one more of ExtraFiles.
func (t Tier) Isolate(cmd *exec.Cmd, network bool) (*broker.Network, error) {
	if t == Namespaces {
		cmd.SysProcAttr = newUser(unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC)
	}
	if t != Namespaces || network {
		return new(broker.Network), nil
	}
	cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWNET
	private, peer, err := broker.PrivateNetwork()
	cmd.ExtraFiles = append(cmd.ExtraFiles, peer)
	return private, err
}

// newUser starts a process as the same user in a new user namespace, which owns the others in flags.
func newUser(flags uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | flags,
		UidMappings: identity("uid_map", os.Geteuid()),
		GidMappings: identity("gid_map", os.Getegid()),
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER},
	}
}

// identity maps ids to themselves: only the user's own, or for root every id of the current namespace.
func identity(file string, own int) []syscall.SysProcIDMap {
	table, err := os.ReadFile("/proc/self/" + file)
	if err != nil || os.Geteuid() != 0 {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	var ranges []syscall.SysProcIDMap
	for line := range strings.Lines(string(table)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

// InitNamespaces is called by the process that Isolate started. It gives the
// namespaces their own /proc, terminals and, without network, loopback.
// fd is the descriptor of the extra file that Isolate added.
func InitNamespaces(network bool, fd int) error {
	if err := mount("", "/", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mount("proc", "/proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	err := mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666")
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	if network {
		return nil
	}
	return errors.Join(os.NewSyscallError("bring up loopback", loopbackUp()), broker.ServeSockets(fd))
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// Command prepares a process that runs as role, confined by spec. For the Namespaces
// tier, it must be started by a process that Isolate and InitNamespaces have set up.
func Command(spec *Spec, role proc.Role) *exec.Cmd {
	if spec.Tier == Seatbelt {
		return seatbeltCommand(*spec, role)
	}
	cmd := spec.command(enterRole, string(role))
	switch {
	case spec.MountsOnly():
		// A user namespace of its own keeps the tree from tracing the others, as Landlock would.
		cmd.SysProcAttr = newUser(unix.CLONE_NEWNS)
	case spec.Tier == Namespaces:
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	}
	return cmd
}

// command prepares a helper that gets s on its standard input, for [readSpec].
func (s *Spec) command(role proc.Role, args ...string) *exec.Cmd {
	var input bytes.Buffer
	_ = gob.NewEncoder(&input).Encode(s) // plain data
	cmd := role.Command(args...)
	cmd.Stdin = &input
	return cmd
}

func readSpec() (spec *Spec, err error) {
	err = gob.NewDecoder(os.Stdin).Decode(&spec)
	return spec, err
}

// enter confines one thread and then re-executes the program from it, so that
// every thread of the new process is confined.
func enter(args []string) error {
	spec, err := readSpec()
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
	return os.NewSyscallError("exec", syscall.Exec(proc.Self(), args, os.Environ()))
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
		keep = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID
	}
	kept := [2]unix.CapUserData{{Effective: keep & held[0].Permitted, Permitted: keep & held[0].Permitted}}
	return os.NewSyscallError("capset", unix.Capset(&header, &kept[0]))
}

// DisablePtrace stops this process's children from tracing it or taking its descriptors.
func DisablePtrace() error {
	return os.NewSyscallError("prctl(PR_SET_DUMPABLE)", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
