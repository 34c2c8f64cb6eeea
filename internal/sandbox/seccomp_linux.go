package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/seccomp"
)

// restrictSyscalls blocks, for the calling thread, what Landlock cannot: sockets, io_uring and keyrings.
func restrictSyscalls(spec *Spec) error {
	var (
		allow  = seccomp.Allow
		refuse = seccomp.Errno(unix.EACCES)
		ip     = allow
		local  = allow
	)
	if !spec.Network && spec.Tier != Namespaces {
		ip = seccomp.Errno(unix.ENETUNREACH) // as in an empty network namespace
	}
	if spec.ABI < abiSockets && len(spec.Sockets) == 0 {
		local = refuse
	}
	rules := []seccomp.Rule{
		{Call: unix.SYS_SOCKET, Cases: map[uint32]seccomp.Action{
			unix.AF_UNIX: local, unix.AF_INET: ip, unix.AF_INET6: ip, unix.AF_NETLINK: allow,
		}, Action: seccomp.Errno(unix.EAFNOSUPPORT)},
		// One end of a datagram pair can send to any socket by its path.
		{Call: unix.SYS_SOCKETPAIR, Arg: 1, Mask: 0xf, Cases: map[uint32]seccomp.Action{
			unix.SOCK_STREAM: allow, unix.SOCK_SEQPACKET: allow,
		}, Action: local},
		// A ring can make sockets without a system call. Programs fall back when there is none.
		{Call: unix.SYS_IO_URING_SETUP, Action: seccomp.Errno(unix.ENOSYS)},
		// The user's keyring holds credentials.
		{Call: unix.SYS_KEYCTL, Action: refuse},
		{Call: unix.SYS_ADD_KEY, Action: refuse},
		{Call: unix.SYS_REQUEST_KEY, Action: refuse},
	}
	_, err := seccomp.Install(rules, 0)
	return err
}
