package sandbox

import (
	"fmt"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

const (
	mayRead  = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	mayUse   = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	mayWrite = mayRead | mayUse | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSRefer |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// POSIX semaphores and shared memory are files, made and opened by name.
	mayShare = mayUse | ll.AccessFSMakeReg | ll.AccessFSRemoveFile
)

// versions holds the rights that each Landlock ABI handles. The version is chosen
// here because BestEffort may enforce nothing, and not say so.
var versions = []landlock.Config{
	landlock.V1, landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9,
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// sharesNetworkWithoutGrant reports whether the tree is in the machine's network namespace, and may not use it.
func (s *Spec) sharesNetworkWithoutGrant() bool { return !s.Network && s.Tier != Namespaces }

// openSockets returns a path in /proc for each granted socket, which holds until exec. It
// follows no symlink, since a command may have put one in a socket's place.
func (s *Spec) openSockets() (paths []string) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	for _, path := range s.Sockets {
		if fd, err := unix.Openat2(unix.AT_FDCWD, path, how); err == nil {
			paths = append(paths, fmt.Sprint("/proc/self/fd/", fd))
		}
	}
	return paths
}

// restrictPaths applies Landlock to the calling thread. IP is left to the
// network namespace and seccomp, which also cover UDP and MPTCP.
func restrictPaths(spec *Spec) error {
	if spec.MountsOnly() {
		always := append([]string{"/dev/pts", "/proc"}, devices...)
		return keepOnly(slices.Concat(spec.Read, spec.Write, spec.Sockets, PrivateDirs, always), spec.Dir)
	}
	version := versions[min(spec.ABI, len(versions))-1]
	config := landlock.Config{HandledAccessFS: version.HandledAccessFS, Scoped: version.Scoped}
	if spec.Tier == Namespaces {
		config.Scoped &^= ll.ScopeSignal // only the session's processes exist there, and calls stop their jobs
	}
	if spec.sharesNetworkWithoutGrant() {
		// So a connect call that the broker leaves to the kernel cannot be turned to TCP.
		config.HandledAccessNet = version.HandledAccessNet & ll.AccessNetConnectTCP
	}
	grants := intercept.Grants{
		mayRead: append([]string{proc.Self()}, spec.Read...), mayWrite: spec.Write, mayUse: devices,
		ll.AccessFSReadDir: spec.List, ll.AccessFSResolveUnix: spec.openSockets(),
	}
	grant := func(access landlock.AccessFSSet, paths ...string) {
		grants[access] = slices.Concat(grants[access], paths)
	}
	// A call can always reach its own sockets, and in the temp directory those of the
	// session's other calls. But a right on /tmp would hold for all mounted beneath it.
	if spec.Tier != Namespaces || !slices.ContainsFunc(slices.Concat(spec.Read, spec.Write), isPrivate) {
		grant(ll.AccessFSResolveUnix, spec.Tier.TempDir(spec.Temp))
	}
	if spec.Tier == Namespaces {
		grant(mayWrite, PrivateDirs...)
		grant(mayUse, "/dev/ptmx", "/dev/pts")
	} else {
		grant(mayWrite, spec.Tier.TempDir(spec.Temp))
		grant(mayShare, "/dev/shm")
	}
	return intercept.Landlock(config, grants)
}
