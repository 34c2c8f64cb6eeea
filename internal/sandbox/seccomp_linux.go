package sandbox

import (
	"net"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/seccomp"
)

type cases = map[uint32]seccomp.Action

// restrictSyscalls blocks, for the calling thread, what Landlock cannot: sockets, io_uring and keyrings.
// It leaves stream sockets to the broker, since they go nowhere without connect or listen.
func restrictSyscalls(spec *Spec) error {
	const allow, typeBits = seccomp.Allow, 0xf
	refuse, unreachable := seccomp.Errno(unix.EACCES), seccomp.Errno(unix.ENETUNREACH)

	// A datagram socket can send to any other by its path.
	streams := seccomp.Rule{
		Arg: 1, Mask: typeBits, Cases: cases{unix.SOCK_STREAM: allow, unix.SOCK_SEQPACKET: allow},
		Action: seccomp.Errno(unix.ESOCKTNOSUPPORT),
	}
	local, pair, brokered := streams, streams, spec.NoBroker == ""
	switch {
	case spec.ABI >= abiSockets, !brokered && len(spec.Sockets) > 0,
		slices.ContainsFunc(spec.openSockets(), isDatagramSocket):
		local, pair = seccomp.Rule{Action: allow}, seccomp.Rule{Action: allow}
	case !brokered:
		local = seccomp.Rule{Action: refuse}
	}
	pair.Call = unix.SYS_SOCKETPAIR

	rules := []seccomp.Rule{
		pair,
		// A ring can make sockets without a system call. Programs fall back when there is none.
		{Call: unix.SYS_IO_URING_SETUP, Action: seccomp.Errno(unix.ENOSYS)},
		// A confined server shares the user's terminal, whose shell would run what these type into it.
		{Call: unix.SYS_IOCTL, Arg: 1, Cases: cases{unix.TIOCSTI: refuse, unix.TIOCLINUX: refuse}, Action: allow},
		// The user's keyring holds credentials.
		{Call: unix.SYS_KEYCTL, Action: refuse},
		{Call: unix.SYS_ADD_KEY, Action: refuse},
		{Call: unix.SYS_REQUEST_KEY, Action: refuse},
	}
	ip := seccomp.Rule{Action: unreachable} // as in an empty network namespace
	switch {
	case !spec.sharesNetworkWithoutGrant():
		ip.Action = allow
	case brokered:
		tcp := seccomp.Rule{
			Arg: 2, Cases: cases{0: allow, unix.IPPROTO_TCP: allow}, Action: seccomp.Errno(unix.EPROTONOSUPPORT),
		}
		ip.Arg, ip.Mask, ip.Nested = 1, typeBits, map[uint32]seccomp.Rule{unix.SOCK_STREAM: tcp}
		// TCP Fast Open connects as it sends.
		for call, flags := range map[uint32]uint32{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
			fastOpen := cases{unix.MSG_FASTOPEN: seccomp.Errno(unix.EOPNOTSUPP)}
			rule := seccomp.Rule{Call: call, Arg: flags, Mask: unix.MSG_FASTOPEN, Cases: fastOpen, Action: allow}
			rules = append(rules, rule)
		}
	}
	rules = append(rules, seccomp.Rule{
		Call: unix.SYS_SOCKET, Cases: cases{unix.AF_NETLINK: allow}, Action: seccomp.Errno(unix.EAFNOSUPPORT),
		Nested: map[uint32]seccomp.Rule{unix.AF_UNIX: local, unix.AF_INET: ip, unix.AF_INET6: ip},
	})
	if spec.MountsOnly() { // Landlock would refuse these
		for _, call := range []uint32{unix.SYS_MOUNT, unix.SYS_MOVE_MOUNT, unix.SYS_PIVOT_ROOT} {
			rules = append(rules, seccomp.Rule{Call: call, Action: seccomp.Errno(unix.EPERM)})
		}
	}
	_, err := seccomp.Install(rules, 0)
	return err
}

// isDatagramSocket reports whether path is one, as /dev/log is. Its owner sees nothing of the probe.
func isDatagramSocket(path string) bool {
	conn, err := net.Dial("unixgram", path)
	return err == nil && conn.Close() == nil
}
