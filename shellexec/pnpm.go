package shellexec

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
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

// beforePnpm lets an install work on a node_modules that the user's pnpm made.
func (c *call) beforePnpm(e *intercept.Exec) {
	if c.config.cache == "" || !toolchain.PnpmInstalls(e.Args) {
		return
	}
	for dir, _, _ := e.Locate(); workspace.Within(c.config.Root, dir); dir = filepath.Dir(dir) {
		c.usePrivatePnpmStore(filepath.Join(dir, toolchain.PnpmManifest))
	}
}

// usePrivatePnpmStore has a manifest name the commands' store until the call ends.
func (c *call) usePrivatePnpmStore(manifest string) {
	if name, inside := workspace.Rel(c.config.Root, manifest); inside && !slices.Contains(c.pnpmManifests, name) {
		c.pnpmManifests = append(c.pnpmManifests, name)
		inRoot(c.config.Root, func(root *os.Root) {
			toolchain.MovePnpmStore(root, name, toolchain.PnpmStore(), c.pnpmStore())
		})
	}
}

func (c *call) restorePnpmStore() {
	for _, name := range c.pnpmManifests {
		inRoot(c.config.Root, func(root *os.Root) {
			toolchain.MovePnpmStore(root, name, c.pnpmStore(), toolchain.PnpmStore())
		})
	}
}
