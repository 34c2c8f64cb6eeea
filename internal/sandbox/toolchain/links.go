package toolchain

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// LinkInto makes the store visible in the workspace's cache, as a symlink. Where commands
// have made directories of their own, it puts symlinks inside those if deep is set.
func (s Store) LinkInto(cache *os.Root, deep bool) {
	if _, err := cache.Lstat(s.Link); s.Link == "" || err == nil && !deep {
		return
	}
	if cache.MkdirAll(filepath.Dir(s.Link), 0o700) == nil {
		link(cache, s.Link, s.Path)
	}
}

// LinkSettings links each of the tools' settings files that commands may read into the cache.
func LinkSettings(cache *os.Root, readable func(path string) bool) {
	for _, home := range toolHomes {
		home.each(home.settings, func(path, name string) {
			if _, err := os.Stat(path); err == nil && readable(path) {
				Store{Path: path, Link: name}.LinkInto(cache, false)
			} else if target, _ := cache.Readlink(name); target == path {
				_ = cache.Remove(name) // Maven stops at settings that it cannot read
			}
		})
	}
}

// link is best effort: what it cannot link, a tool downloads again.
func link(cache *os.Root, name, target string) {
	if info, err := cache.Lstat(name); err != nil {
		_ = cache.Symlink(target, name)
	} else if info.IsDir() {
		entries, _ := os.ReadDir(target)
		for _, entry := range entries {
			link(cache, filepath.Join(name, entry.Name()), filepath.Join(target, entry.Name()))
		}
	}
}

// CopyUp prepares for a command to change path, where no overlay can be mounted. If path
// is in the store, the links that lead to it from the cache are replaced by directories
// and a copy, so that the command's own path then ends in the cache.
func (s Store) CopyUp(cache *os.Root, path string) error {
	if own := filepath.Join(cache.Name(), s.Link); workspace.Within(own, path) {
		path = s.Path + strings.TrimPrefix(path, own)
	}
	if s.Link == "" || !workspace.Within(s.Path, path) {
		return nil
	}
	name, source := s.Link, s.Path
	for part := range strings.SplitSeq(strings.TrimPrefix(path, s.Path), "/") {
		name, source = filepath.Join(name, part), filepath.Join(source, part)
		if target, _ := cache.Readlink(name); target == source {
			if err := replaceLink(cache, name, source); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceLink puts a copy of source in the place of the link to it. The copy of a
// directory holds links.
func replaceLink(cache *os.Root, name, source string) error {
	info, err := os.Lstat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return cache.Remove(name)
	case err != nil || !info.IsDir() && !info.Mode().IsRegular():
		return err
	}
	draft := name + ".sinkguard-copy"
	if err := cache.RemoveAll(draft); err != nil {
		return err
	}
	if info.IsDir() {
		if err = cache.Mkdir(draft, 0o700); err == nil {
			link(cache, draft, source)
			err = cache.Remove(name)
		}
	} else {
		err = copyFile(cache, draft, source, info.Mode().Perm())
	}
	if err != nil {
		return err
	}
	return cache.Rename(draft, name)
}

func copyFile(cache *os.Root, name, source string, perm fs.FileMode) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := cache.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// DropOutdated removes the private copies, beneath dir in root, of files that the user's tool
// has since changed in store, and reports whether there were any. It looks only at the top two
// levels, where a store keeps its index.
func DropOutdated(root *os.Root, dir, store string) (dropped bool) {
	if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
		return false
	}
	for _, pattern := range []string{"*", "*/*"} {
		names, _ := fs.Glob(root.FS(), filepath.Join(dir, pattern))
		for _, name := range names {
			rel, _ := filepath.Rel(dir, name)
			ours, oursErr := root.Lstat(name)
			theirs, theirsErr := os.Lstat(filepath.Join(store, rel))
			if oursErr == nil && theirsErr == nil && ours.Mode().IsRegular() && theirs.ModTime().After(ours.ModTime()) {
				dropped = root.Remove(name) == nil || dropped
			}
		}
	}
	return dropped
}
