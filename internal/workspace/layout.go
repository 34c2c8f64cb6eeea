// Package workspace knows what commands may do with each path: which folders
// are granted, and which files inside the workspace are kept read-only or
// unreadable. The policy uses it to refuse early and clearly, and the sandbox
// to tell the kernel; it enforces nothing itself.
package workspace

import (
	"os"
	"path/filepath"
	"slices"
)

// Access is what a command may do with a path.
type Access int

const (
	// Outside paths are in no grant.
	Outside Access = iota
	// Hidden paths are secrets, which can be neither read nor written.
	Hidden
	// Readable paths are in a system folder or a read grant.
	Readable
	// Protected paths are in a writable place but kept read-only, because
	// something outside the sandbox runs what they say.
	Protected
	// Writable paths are in the workspace or a write grant.
	Writable
)

// Config names the workspace and what is granted or withheld beyond the
// built-in rules. An entry covers everything beneath it and may hold globs.
// Relative entries start at Root. "**" stands for any folders, and a lone glob
// in Protect or Hide, such as "*.pem", holds at any depth.
type Config struct {
	Root                       string
	Read, Write, Protect, Hide []string
}

// Layout answers questions about paths. It is immutable.
type Layout struct {
	root                       string
	read, write, protect, hide patterns
}

// New returns the layout of a workspace, which need not exist.
func New(c Config) *Layout {
	root := Resolve(c.Root)
	return &Layout{
		root:    root,
		read:    compile(root, slices.Concat(SystemFolders, c.Read)),
		write:   compile(root, c.Write),
		protect: compile(root, anyDepth(c.Protect)),
		hide:    compile(root, anyDepth(c.Hide)),
	}
}

// Root returns the workspace's absolute path, with symlinks resolved.
func (l *Layout) Root() string { return l.root }

// Access classifies an absolute path by where it leads, and by its own name
// too: a protected file may be a symlink to one that is not.
func (l *Layout) Access(path string) Access {
	target := Resolve(path)
	if l.Concealed(target) || Within(l.root, target) && (IsSecret(target) || path != target && IsSecret(path)) {
		return Hidden
	}
	if !Within(l.root, target) {
		// The closer grant decides, so that a folder can be readable inside a writable one.
		switch read, write := l.read.depth(target), l.write.depth(target); {
		case read == 0 && write == 0:
			return Outside
		case read > write:
			return Readable
		}
	}
	if l.Protected(target) || l.Protected(filepath.Clean(path)) {
		return Protected
	}
	return Writable
}

// Protected reports whether the name alone makes a clean, absolute path read-only.
func (l *Layout) Protected(path string) bool {
	if l.Listed(path) {
		return true
	}
	rel, ok := Rel(l.root, path)
	return ok && (IsGitControl(rel) || IsClientConfig(rel))
}

// Listed reports whether an entry of Protect covers a clean, absolute path.
func (l *Layout) Listed(path string) bool { return l.protect.depth(path) > 0 }

// Concealed reports whether an entry of Hide covers a clean, absolute path.
func (l *Layout) Concealed(path string) bool { return l.hide.depth(path) > 0 }

// Named returns the paths that Protect and Hide name outright.
func (l *Layout) Named() []string {
	var paths []string
	for _, p := range slices.Concat(l.protect, l.hide) {
		if p.globs == nil {
			paths = append(paths, p.base)
		}
	}
	return paths
}

// IsSecret reports whether path is an existing .env file that git does not
// track. One that is missing may be created, and a folder by that name is
// usually a Python environment.
func IsSecret(path string) bool {
	if !IsEnvName(filepath.Base(path)) {
		return false
	}
	target := Resolve(path)
	info, err := os.Stat(target)
	return err == nil && !info.IsDir() && !tracked(target)
}
