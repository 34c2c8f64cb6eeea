package toolchain

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A toolHome is a directory of the user's in which tools keep what they download.
// Commands see only its listed entries: the others hold tokens and browsing data.
type toolHome struct {
	// user is the directory, unless variable moves it.
	user, variable string
	// private is the directory in the workspace's cache that commands are sent to in
	// its place, if any. It gets a link to each entry.
	private string
	// installed entries are of use even if they cannot be written; caches are not.
	// settings are linked only if commands may read them anyway.
	installed, caches, settings string
}

var toolHomes = []toolHome{
	{
		user: "~/.cache", variable: "XDG_CACHE_HOME", private: ".",
		installed: "ms-playwright ms-playwright-go puppeteer Cypress selenium electron node node-gyp pre-commit prek " +
			"pypoetry/virtualenvs huggingface/hub torch mongodb-binaries prisma bazelisk coursier",
		caches: "pip uv pypoetry/cache pypoetry/artifacts yarn deno composer pnpm",
	},
	{user: "~/.npm", variable: "npm_config_cache", private: "npm", caches: "_cacache _npx"},
	{user: "~/.gradle", variable: "GRADLE_USER_HOME", private: "gradle", installed: "jdks", caches: "caches wrapper"},
	{
		user: "~/.cargo", variable: "CARGO_HOME", private: "cargo",
		installed: "registry git", settings: "config.toml credentials.toml",
	},
	{user: "~/.m2", private: ".m2", installed: "repository wrapper", settings: "settings.xml toolchains.xml"},
	{user: "~/Library/Caches", installed: "ms-playwright Cypress electron node-gyp"},
	{user: "~/.yarn/berry", installed: "cache index metadata"},
	{user: "~/.nuget", installed: "packages"},
	{user: "~/.ivy2", installed: "cache local"},
	{user: "~/.gem", installed: "ruby specs"},
	{user: "~/.pub-cache", variable: "PUB_CACHE", installed: "hosted hosted-hashes git"},
}

// A Store is a directory of the user's that holds what a tool has installed or
// cached. Commands read it, and what they write to it stays private to the workspace.
type Store struct {
	// Path has its symlinks resolved.
	Path string
	// Link is where tools look for it in the workspace's cache, or "" if they use Path.
	Link string
	// Cache says that it is of no use unless it can be written.
	Cache bool
	// Overlaps says that it holds a writable path or is reached through one. Commands
	// could redirect it, so nothing may be granted for its sake.
	Overlaps bool

	info os.FileInfo
}

// Same reports whether two stores are one directory, used in one way.
func (s Store) Same(other Store) bool {
	return s.Path == other.Path && s.Overlaps == other.Overlaps && os.SameFile(s.info, other.info)
}

// Stores returns the stores that exist now, given the paths that commands can write.
func Stores(writable []string) (stores []Store) {
	add := func(path, link string, cache bool) {
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() || !filepath.IsAbs(path) {
			return
		}
		resolved := workspace.Resolve(path)
		overlaps := func(dir string) bool { return workspace.Enters(dir, path) || workspace.Within(resolved, dir) }
		if !workspace.HoldsHome(resolved) {
			stores = append(stores, Store{resolved, link, cache, slices.ContainsFunc(writable, overlaps), info})
		}
	}
	for _, home := range toolHomes {
		home.each(home.installed, func(path, link string) { add(path, link, false) })
		home.each(home.caches, func(path, link string) { add(path, link, true) })
	}
	add(os.Getenv("PLAYWRIGHT_BROWSERS_PATH"), "", false)
	add(PnpmStore(), PnpmLink, true)
	return stores
}

// each visits the entries in names: the user's path, and its place in the workspace's cache.
func (h toolHome) each(names string, visit func(path, link string)) {
	dir := workspace.Abs("/", cmp.Or(os.Getenv(h.variable), h.user))
	for name := range strings.FieldsSeq(names) {
		link := ""
		if h.private != "" {
			link = filepath.Join(h.private, name)
		}
		visit(filepath.Join(dir, name), link)
	}
}

// LinkInto makes the store visible in the workspace's cache, as a symlink. Where commands
// have made directories of their own, it puts symlinks inside those if deep is set.
func (s Store) LinkInto(cache *os.Root, deep bool) {
	if _, err := cache.Lstat(s.Link); s.Link != "" && (err != nil || deep) {
		_ = cache.MkdirAll(filepath.Dir(s.Link), 0o700) // like link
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

// CopyUp prepares for a command to change the path rel in the store, where no overlay can
// be mounted. The links that lead to it from the cache are replaced by directories and a copy,
// so that the command's own path then ends in the cache.
func (s Store) CopyUp(cache *os.Root, rel string) error {
	name, source := s.Link, s.Path
	for part := range strings.SplitSeq("./"+rel, "/") {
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
	_ = cache.RemoveAll(draft) // if it stays, making it fails
	if !info.IsDir() {
		err = copyFile(cache, draft, source, info.Mode().Perm())
	} else if err = cache.Mkdir(draft, 0o700); err == nil {
		link(cache, draft, source)
		err = cache.Remove(name)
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
