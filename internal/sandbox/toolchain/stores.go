package toolchain

import (
	"cmp"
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
