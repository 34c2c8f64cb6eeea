package shellexec

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// pnpmStore returns the store that commands' pnpm uses: the user's path where they can write
// to it, so that both can install into one node_modules.
func (c *call) pnpmStore() string {
	user := toolchain.PnpmStore()
	if c.stores.hasLayer(workspace.Resolve(user)) || c.config.insideGrant(user) {
		return user
	}
	return filepath.Join(cmp.Or(c.config.cache, c.config.Tier.TempDir(c.session.temp)), toolchain.PnpmLink)
}

// openPnpmRC tells pnpm 10 its store in the one file that it reads and npm does not, unless
// commands can read the user's own or write one.
func (c *call) openPnpmRC(f *intercept.File) error {
	if f.Path != c.config.pnpmRC || c.config.Tier == sandbox.None || c.reaches(f.Path, !f.Exists) {
		return nil
	}
	return intercept.OpenText("store-dir=" + strconv.Quote(c.pnpmStore()) + "\n")
}

// pnpmNeedsVariable reports whether openPnpmRC is not enough, since there is no listener, or pnpm 10
// finds settings of the user's that take that file's place or name another store.
func (c *call) pnpmNeedsVariable() bool {
	files := append(toolchain.PnpmSettings(), filepath.Join(c.config.Root, ".npmrc"))
	return c.config.rules.NoListener || slices.ContainsFunc(files, func(file string) bool {
		file = workspace.Resolve(file)
		return file == c.config.pnpmRC && c.reaches(file, !workspace.Exists(file)) ||
			c.reaches(file, false) && toolchain.PnpmStoreIn(file) != ""
	})
}

// beforePnpm lets an install work on a node_modules that the user's pnpm made.
func (c *call) beforePnpm(e *intercept.Exec) {
	if !toolchain.PnpmInstalls(e.Args) {
		return
	}
	for dir, _, _ := e.Locate(); workspace.Within(c.config.Root, dir); dir = filepath.Dir(dir) {
		c.usePrivatePnpmStore(filepath.Join(dir, toolchain.PnpmManifest))
	}
}

// expectPnpm does the work of beforePnpm where there is no listener, by the script's words.
func (c *call) expectPnpm() {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }
	if c.config.rules.NoListener && toolchain.PnpmInstalls(strings.FieldsFunc(c.label, isSeparator)) {
		c.eachPnpmManifest(c.usePrivatePnpmStore)
	}
}

// usePrivatePnpmStore has a manifest name the commands' store until the call ends.
func (c *call) usePrivatePnpmStore(manifest string) {
	if !slices.Contains(c.pnpmManifests, manifest) {
		c.pnpmManifests = append(c.pnpmManifests, manifest)
		c.movePnpmStore(manifest, toolchain.PnpmStore(), c.pnpmStore())
	}
}

// restorePnpmStore has the manifests that the call used or made name the user's store.
func (c *call) restorePnpmStore() {
	restore := func(manifest string) { c.movePnpmStore(manifest, c.pnpmStore(), toolchain.PnpmStore()) }
	for _, manifest := range c.pnpmManifests {
		restore(manifest)
	}
	if c.config.rules.NoListener && c.mayUseStores() && c.usesPnpm() {
		c.eachPnpmManifest(restore)
	}
}

func (c *call) usesPnpm() bool {
	return strings.Contains(c.label, "pnpm") || workspace.Exists(filepath.Join(c.config.Root, "pnpm-lock.yaml"))
}

func (c *call) movePnpmStore(manifest, from, to string) {
	if name, inside := workspace.Rel(c.config.Root, manifest); inside && c.config.cache != "" {
		inRoot(c.config.Root, func(root *os.Root) { toolchain.MovePnpmStore(root, name, from, to) })
	}
}

// eachPnpmManifest visits the place of a manifest beside each dependency directory of the workspace.
func (c *call) eachPnpmManifest(visit func(path string)) {
	_ = filepath.WalkDir(c.config.Root, func(path string, entry fs.DirEntry, err error) error {
		name := filepath.Base(path)
		if err != nil || !entry.IsDir() || name != ".git" && !slices.Contains(workspace.DependencyDirs, name) {
			return nil
		}
		visit(filepath.Join(filepath.Dir(path), toolchain.PnpmManifest))
		return fs.SkipDir
	})
}
