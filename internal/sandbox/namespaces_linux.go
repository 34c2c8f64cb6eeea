package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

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

func mount(fstype, target string, flags uintptr, options string) error {
	return pathError("mount", target, unix.Mount(fstype, target, fstype, flags, options))
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: path, Err: err}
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
