// Package workspace resolves paths and classifies them: which directories are
// granted to commands, which files are protected or hidden, and where sinkguard
// keeps its own. It enforces nothing; the policy and the sandbox act on its answers.
package workspace

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Access is what a command may do with a path.
type Access int

const (
	// Outside paths are in no grant.
	Outside Access = iota
	// Hidden paths are secrets, which can be neither read nor written. A .env or
	// credential file is opened by a grant that names it, not by one for its directory.
	Hidden
	// Readable paths are in a system directory or a read grant.
	Readable
	// Protected paths are in a writable place but kept read-only, because
	// something outside the sandbox runs what they say.
	Protected
	// Writable paths are in the workspace or a write grant.
	Writable
)

// Config names the workspace and what is granted or withheld beyond the
// built-in rules. An entry covers everything beneath it and may hold globs.
// Relative entries start at Root. "**" stands for any directories, and a lone glob
// in Protect or Hide, such as "*.pem", holds at any depth.
type Config struct {
	Root                       string
	Read, Write, Protect, Hide []string
	// Top, if set, is the readable work tree that Root is a part of. Secrets are hidden in all of it.
	Top string
	// Shared lists the writable directories, besides Root, that hold files of the user's.
	// Credentials are hidden there as in the readable ones.
	Shared []string
	// Tracked reports whether git tracks a file, which is then no secret. It may be nil.
	Tracked func(path string) bool
}

// Layout answers questions about paths. It is immutable.
type Layout struct {
	root, top, home                            string
	system, read, write, shared, protect, hide patterns
	named                                      []string
	tracked                                    func(path string) bool
}

// New returns the layout of a workspace, which need not exist.
func New(c Config) *Layout {
	root := Resolve(c.Root)
	if c.Tracked == nil {
		c.Tracked = func(string) bool { return false }
	}
	l := &Layout{
		root: root, top: c.Top, home: Home(), tracked: c.Tracked, shared: compile(root, c.Shared),
		system: compile(root, SystemDirs), read: compile(root, c.Read), write: compile(root, c.Write),
		protect: compile(root, anyDepth(c.Protect)), hide: compile(root, anyDepth(c.Hide)),
	}
	for _, p := range slices.Concat(l.protect, l.hide) {
		if p.globs == nil {
			l.named = append(l.named, p.base)
		}
	}
	return l
}

// Root returns the workspace's absolute path, with symlinks resolved.
func (l *Layout) Root() string { return l.root }

// Access classifies an absolute path by where it leads, and by its own name
// too: a protected file may be a symlink to one that is not.
func (l *Layout) Access(path string) Access { return l.access(path, Resolve(path)) }

// AccessResolved is Access for a path whose symlinks need no following.
func (l *Layout) AccessResolved(path string) Access { return l.access(path, path) }

func (l *Layout) access(path, target string) Access {
	inside := Within(l.root, target)
	secret := inside && (l.IsSecret(target) || path != target && l.IsSecret(path))
	switch {
	case l.Concealed(target), secret && !l.Granted(target):
		return Hidden
	case secret && !l.write.names(target):
		return Protected
	}
	if !inside {
		// The closer grant decides, so that a directory can be readable inside a writable one.
		read, write := l.read.depth(target), l.write.depth(target)
		if !Within(l.home, target) {
			read = max(read, l.system.depth(target))
		}
		switch {
		case read == 0 && write == 0:
			return Outside
		case isCredentialName(filepath.Base(target)) && (read > write || l.IsShared(target)) &&
			l.withholds(target, read <= write):
			return Hidden
		case read > write:
			return Readable
		}
	}
	if l.Protected(target) || path != target && l.Protected(filepath.Clean(path)) {
		return Protected
	}
	return Writable
}

// Granted reports whether an entry of Read or Write names a resolved path itself.
func (l *Layout) Granted(target string) bool { return l.read.names(target) || l.write.names(target) }

// Protected reports whether the name alone makes a clean, absolute path read-only.
func (l *Layout) Protected(path string) bool {
	_, ok := l.Unit(path)
	return ok
}

// Unit returns what protects a clean, absolute path by its name.
func (l *Layout) Unit(path string) (Unit, bool) {
	if l.Listed(path) {
		return Unit{Path: path}, true
	}
	if rel, ok := Rel(l.root, path); ok {
		return UnitAt(l.root, rel)
	}
	return Unit{}, false
}

// Listed reports whether an entry of Protect covers a clean, absolute path.
func (l *Layout) Listed(path string) bool { return l.protect.covers(path) }

// Concealed reports whether an entry of Hide covers a clean, absolute path.
func (l *Layout) Concealed(path string) bool { return l.hide.covers(path) }

// Named returns the paths that Protect and Hide name outright.
func (l *Layout) Named() []string { return slices.Clip(l.named) }

// Grantable reports whether one call may be given a resolved path. Nothing hidden or
// protected by the config can be, nor write access to a directory that holds such a
// path or sinkguard's own config, since commands could swap what is in it, nor to /proc.
func (l *Layout) Grantable(path string, write bool) bool {
	if !write || Within(l.root, path) {
		return !l.Concealed(path) && (!write || !l.Listed(path))
	}
	closed := append(l.Named(), l.root, "/proc")
	if dir, ok := ConfigDir(); ok {
		closed = append(closed, Resolve(dir))
	}
	overlaps := func(other string) bool { return Within(path, other) || Within(other, path) }
	return !l.Concealed(path) && !l.Listed(path) && !HoldsHome(path) && !slices.ContainsFunc(closed, overlaps)
}

// GrantFor returns what a call must be granted to reach path, and whether it can be. For a
// path that does not exist that is the nearest directory that does or, if that is too much
// to grant, the missing one in it. It never offers the home directory, with its keys.
func (l *Layout) GrantFor(path string, write bool) (grant string, ok bool) {
	target := Resolve(path)
	grant = target
	for !l.Concealed(target) && !Exists(grant) && grant != filepath.Dir(grant) {
		dir := filepath.Dir(grant)
		if Exists(dir) && (!l.Grantable(dir, write) || HoldsHome(dir)) {
			if grant != target || os.IsPathSeparator(path[len(path)-1]) {
				return grant + "/", l.Grantable(grant, write)
			}
			break
		}
		grant = dir
	}
	return grant, l.Grantable(grant, write) && !HoldsHome(grant)
}

// AccessFor returns a sentence with the access argument that gives a call a path, or one
// that says there is none.
func (l *Layout) AccessFor(path string, write bool) string {
	grant, ok := l.GrantFor(path, write)
	switch {
	case !ok && !write && HoldsHome(grant):
		return "Name the file or directory in it that you need."
	case !ok:
		return "No call can be given that path."
	case write:
		return AskFor("write", grant)
	}
	return AskFor("read", grant)
}

// AskFor returns the sentence that tells a model how to ask for values under a key of
// execute_command's access argument.
func AskFor[T string | int](key string, values ...T) string {
	list, _ := json.Marshal(values) // plain data
	return fmt.Sprintf(`To ask the user for it, send execute_command with access: {%q:%s}.`, key, list)
}
