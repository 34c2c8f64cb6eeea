// Package sandbox confines a process tree with Linux namespaces, Landlock and
// seccomp, or with Seatbelt on macOS. None of those needs root. docs/security.md
// says what each tier does not stop.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// Tier is a level of confinement.
type Tier string

const (
	// Namespaces adds private mounts, processes and network to Landlock.
	Namespaces Tier = "namespaces"
	// Landlock is Landlock and seccomp.
	Landlock Tier = "landlock"
	// Seatbelt is the sandbox of macOS. It has no listener and no broker.
	Seatbelt Tier = "seatbelt"
	// None confines nothing.
	None Tier = "none"
)

// HasExceptions reports whether the tier, with no listener, can protect and hide paths inside a grant.
func (t Tier) HasExceptions() bool { return t == Namespaces || t == Seatbelt }

// Support is the best tier that works on a machine.
type Support struct {
	Tier Tier
	// ABI is the kernel's Landlock version.
	ABI int
	// Why says what rules out the next better tier.
	Why string
	// NoBroker says why connect and listen calls cannot go to the broker, if they cannot.
	NoBroker string
	// SandboxExec is the program that applies a profile, in the Seatbelt tier.
	SandboxExec string
}

// Landlock versions that added control of renames, truncation, signals, and unix sockets by path.
const (
	abiRename   = 2
	abiTruncate = 3
	abiScopes   = 6
	abiSockets  = 9
)

// MountsOnly reports whether mounts stand in for Landlock, so that what is not granted is missing.
func (s Support) MountsOnly() bool { return s.Tier == Namespaces && s.ABI < abiRename }

// CanConfine says why a [Program] cannot run with this support, or returns nil.
func (s Support) CanConfine() error {
	if s.Tier == None || s.NoBroker != "" {
		return errors.New("this machine cannot confine a server: " + cmp.Or(s.NoBroker, s.Why))
	}
	return nil
}

// Summary says what the tier does, for people to read.
func (s Support) Summary() string {
	switch {
	case s.MountsOnly():
		return "private mounts, /tmp, processes and loopback, with seccomp; Landlock (ABI 1) would forbid renames"
	case s.Tier == Namespaces:
		return fmt.Sprintf("private mounts, /tmp, processes and loopback, with Landlock (ABI %d) and seccomp", s.ABI)
	case s.Tier == Landlock:
		return fmt.Sprintf("Landlock (ABI %d) and seccomp; scratch files go in $TMPDIR, and there is no UDP", s.ABI)
	case s.Tier == Seatbelt:
		return "the macOS sandbox, which passed its start-up check; scratch files go in $TMPDIR"
	default:
		return "no kernel sandbox; interpreters, build tools and workspace programs ask first"
	}
}

// Gaps lists what this tier does not stop on this kernel, for people to read.
func (s Support) Gaps() []string {
	if s.Tier == None {
		return []string{
			"programs can read, write and connect to all that you can; only redirections and path operands are checked",
		}
	}
	var gaps []string
	add := func(applies bool, gap string) {
		if applies {
			gaps = append(gaps, gap)
		}
	}
	add(s.Tier == Landlock && intercept.Available() != nil,
		"programs can read .env files and shell.hide, and write protected paths, inside the workspace")
	add(s.Tier == Landlock, "programs can change the mode, times and attributes of your files outside the workspace")
	add(s.Tier == Landlock && s.ABI < abiTruncate, "programs can truncate your files outside the workspace")
	add(s.Tier == Landlock && s.ABI < abiScopes, "programs can signal your other processes")
	add(s.Tier == Landlock && s.ABI < abiRename, "programs cannot rename or link a file into another directory, so "+
		"git mv and cargo build fail; Landlock ABI 1 forbids that, and Linux 5.19 or user namespaces lift it")
	add(s.Tier == Seatbelt, "commands reach even their own servers only on granted ports, and meta.ports is empty")
	add(s.Tier == Seatbelt, "a command that listens on every interface can be reached from your network")
	add(s.Tier == Seatbelt, "programs that ignore HTTP_PROXY, but for git and Java, cannot reach shell.hosts")
	add(s.NoBroker != "", "shell.hosts, shell.ports and meta.ports do not work ("+s.NoBroker+")")
	add(s.NoBroker != "" && s.Tier == Landlock, "there is no loopback")
	add(s.NoBroker != "" && s.ABI < abiSockets,
		"unix sockets are all or nothing: none work, and any entry in shell.sockets opens them all")
	return gaps
}
