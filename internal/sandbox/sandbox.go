// Package sandbox confines a process tree with Linux namespaces, Landlock and
// seccomp, or with Seatbelt on macOS. None of those needs root. docs/security.md
// says what each tier does not stop.
package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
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
	add(s.Tier == Seatbelt, "programs that ignore HTTP_PROXY, such as ssh and Java, cannot reach shell.hosts")
	add(s.NoBroker != "", "shell.hosts, shell.ports and meta.ports do not work ("+s.NoBroker+")")
	add(s.NoBroker != "" && s.Tier == Landlock, "there is no loopback")
	add(s.NoBroker != "" && s.ABI < abiSockets,
		"unix sockets are all or nothing: none work, and any entry in shell.sockets opens them all")
	return gaps
}

// Spec says what one process tree may reach. Paths are absolute, with symlinks
// resolved; missing ones are skipped.
type Spec struct {
	Tier Tier
	ABI  int
	// SandboxExec is that of [Support].
	SandboxExec string
	// Network allows all of IP. Without it the Namespaces tier has its own loopback.
	Network bool
	// Brokered promises that the tree's connect and listen calls go to the broker, before
	// any program runs in it. The tree may then make TCP and unix stream sockets.
	Brokered bool
	// Temp is the session's directory, as NewTemp made it.
	Temp        string
	Read, Write []string
	// List are directories whose names alone can be read, at any depth.
	List []string
	// Sockets are the outside unix sockets that may be connected to.
	Sockets []string

	// Exceptions inside the paths above. Only a tier for which [Tier.HasExceptions] is true enforces them.
	Pin     []string // directories that cannot be moved or removed
	Protect []string // read-only
	Hide    []string // unreadable
	// Layers take the place of paths in Write. The parent of the tree must have mounted them.
	Layers []Layer

	// The Seatbelt tier must be told beforehand what the listener and the broker decide in the others.
	PinNames, ProtectNames, HideNames []workspace.Match // like Pin, Protect and Hide, also for what is missing
	Ports                             []int             // on loopback: the granted ones, and the host filter's
	HasHosts                          bool              // the host filter leads somewhere
	Dir                               string            // where it starts; getcwd needs to read that
}

// HasExceptions reports whether the tier, with no listener, can protect and hide paths inside a grant.
func (t Tier) HasExceptions() bool { return t == Namespaces || t == Seatbelt }

// TempParent returns the directory for [NewTemp].
func (t Tier) TempParent() string {
	if t == Seatbelt && runtime.GOOS == "darwin" {
		return "/private/tmp" // beneath the usual TMPDIR, a socket's path would pass its limit of 104 bytes
	}
	return workspace.Resolve(os.TempDir())
}

// PrivateDirs lists the directories that the Namespaces tier replaces with
// subdirectories of Spec.Temp that have the same base name.
var PrivateDirs = []string{"/tmp", "/dev/shm"}

// TempDir returns the temp directory of a session as its commands see it.
func (t Tier) TempDir(temp string) string {
	if t == Namespaces {
		return "/tmp"
	}
	return filepath.Join(temp, "tmp")
}

func (s *Spec) mountsOnly() bool { return Support{Tier: s.Tier, ABI: s.ABI}.MountsOnly() }

func (s *Spec) lists() map[string]*[]string {
	return map[string]*[]string{
		"read": &s.Read, "list": &s.List, "write": &s.Write, "socket": &s.Sockets, "pin": &s.Pin, "protect": &s.Protect,
		"hide": &s.Hide,
	}
}

// args writes a spec as a command line, which parseSpec reads back.
func (s *Spec) args() []string {
	args := []string{string(s.Tier), strconv.Itoa(s.ABI), fmt.Sprint(s.Network), fmt.Sprint(s.Brokered), s.Temp}
	for name, list := range s.lists() {
		for _, path := range *list {
			args = append(args, name+"="+path)
		}
	}
	for _, layer := range s.Layers {
		args = append(args, fmt.Sprintf(layerArg, layer.Path, layer.Dir))
	}
	return args
}

func parseSpec(args []string) (*Spec, error) {
	if len(args) < 5 {
		return nil, fmt.Errorf("incomplete sandbox spec %q", args)
	}
	abi, err := strconv.Atoi(args[1])
	if err != nil {
		return nil, err
	}
	s := &Spec{Tier: Tier(args[0]), ABI: abi, Network: args[2] == "true", Brokered: args[3] == "true", Temp: args[4]}
	lists := s.lists()
	for _, arg := range args[5:] {
		var layer Layer
		if _, err := fmt.Sscanf(arg, layerArg, &layer.Path, &layer.Dir); err == nil {
			s.Layers = append(s.Layers, layer)
			continue
		}
		name, path, _ := strings.Cut(arg, "=")
		list, ok := lists[name]
		if !ok {
			return nil, fmt.Errorf("unknown entry %q in sandbox spec", arg)
		}
		*list = append(*list, path)
	}
	return s, nil
}
