package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Spec says what one process tree may reach. Paths are absolute, with symlinks
// resolved; missing ones are skipped.
type Spec struct {
	// Support says how it is confined. Unless NoBroker is set, the tree may make TCP and unix stream
	// sockets, so its connect and listen calls must go to the broker before any program runs in it.
	Support
	// Network allows all of IP. Without it the Namespaces tier has its own loopback.
	Network bool
	// Dir is where a [Program] starts. It exists in the sandbox, even if nothing in it is granted.
	Dir string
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
	WriteOnlyNames                    []workspace.Match // files that can be written, but not read or moved
	Ports                             []int             // on loopback: the granted ones, and the host filter's
	HasHosts                          bool              // the host filter leads somewhere
}

// Program says how to confine one long-running program, such as an MCP server.
type Program struct {
	// Spec is what it may reach. Its Temp is removed when the program has ended.
	Spec Spec
	// Filter decides on its TCP connections, unless Spec.Network is set. The program's
	// environment should hold hostfilter.Env.
	Filter broker.Filter
	// Handler hears the calls in Scope, but for the program's own start. Its Exec may be nil.
	Scope   intercept.Scope
	Handler intercept.Handler
}

// A Layer shows commands the directory at Path, and keeps their changes to it in Dir,
// which they must not be able to write. Only the Namespaces tier has layers.
type Layer struct{ Path, Dir string }

// Upper returns the directory that holds the changed files.
func (l Layer) Upper() string { return filepath.Join(l.Dir, "upper") }

// NewClient returns the broker's client for a process tree that runs under s, which sets the rest of rules.
func (s *Spec) NewClient(rules broker.Rules) *broker.Client {
	if s.Network {
		rules.Filter = nil
	}
	rules.Sockets, rules.KernelChecksSockets = s.Sockets, s.ABI >= abiSockets
	return broker.NewClient(rules)
}

// Close takes dir out of the grants that hold it. Nothing new can then be read directly in
// the directories above it and, in a tier without exceptions, nothing made there.
func (s *Spec) Close(dir string) {
	if workspace.WithinAny(slices.Concat(s.Write, s.List), dir) {
		s.Hide = append(slices.Clip(s.Hide), dir)
	}
	if s.Read = Except(s.Read, dir); !s.Tier.HasExceptions() {
		s.Write = Except(s.Write, dir)
	}
}

// SystemPaths returns what every confined program may read.
func SystemPaths() []string { return Except(workspace.SystemDirs, workspace.Home()) }

// Except returns grants for all in paths but closed. Landlock can only grant,
// so a directory above a closed path is replaced by its other entries.
func Except(paths []string, closed ...string) (grants []string) {
	for _, path := range paths {
		switch {
		case workspace.WithinAny(closed, path):
		case !slices.ContainsFunc(closed, func(inner string) bool { return workspace.Within(path, inner) }):
			grants = append(grants, path)
		default:
			entries, _ := os.ReadDir(path) // what cannot be listed is not granted
			var inside []string
			for _, entry := range entries {
				if entry.Type()&os.ModeSymlink == 0 {
					inside = append(inside, filepath.Join(path, entry.Name()))
				}
			}
			grants = append(grants, Except(inside, closed...)...)
		}
	}
	return grants
}
