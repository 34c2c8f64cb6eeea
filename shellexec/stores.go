package shellexec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A storeView is how a call sees what the user's tools have installed and cached. Each
// store is readable, and what commands write to it stays in the workspace's cache: through
// an overlay where one can be mounted, and otherwise through copies made as the listener
// reports each write.
type storeView struct {
	stores   []toolchain.Store
	layers   []sandbox.Layer
	usesPnpm bool
	// key changes when a worker would have to be confined differently.
	key   string
	stale bool // it is an earlier call's
}

// storeCache holds a session's latest view.
type storeCache struct {
	mu       sync.Mutex
	view     storeView
	views    int // how many have differed
	nextLink time.Time
}

// grantedStores returns the paths of the stores that commands may use.
func grantedStores(stores []toolchain.Store) (paths []string) {
	for _, store := range stores {
		if !store.Overlaps {
			paths = append(paths, store.Path)
		}
	}
	return paths
}

func (s *resolvedConfig) stores() []toolchain.Store {
	return toolchain.Stores(append(s.writable(), s.Root, s.StateDir))
}

func (v storeView) hasLayer(path string) bool {
	return slices.ContainsFunc(v.layers, func(layer sandbox.Layer) bool { return workspace.Within(layer.Path, path) })
}

// mayUseStores reports whether the call runs a tool that may write to a store, or seems to name one.
func (c *call) mayUseStores() bool {
	names := func(sign string) bool { return strings.Contains(c.label, sign) }
	return c.grant.Network || c.runsTools && !c.grant.ReadOnly ||
		slices.ContainsFunc([]string{"~", "HOME", "/.", "cache"}, names)
}

// findStores sets c.stores. A call that has no use for them takes the session's last view,
// with no system call, and looks again only if it needs a new worker.
func (c *call) findStores() (err error) {
	s, cached := c.config, &c.session.stores
	if s.Tier == sandbox.None {
		return nil
	}
	cached.mu.Lock()
	defer cached.mu.Unlock()
	last := cached.view
	if last.key != "" && !c.stores.stale && !c.mayUseStores() {
		c.stores = last
		c.stores.stale = true
		return nil
	}
	view := storeView{stores: s.stores(), usesPnpm: last.usesPnpm || c.usesPnpm(), key: last.key}
	if s.layers != "" && !s.insideGrant(s.layers) { // commands must not be able to write there
		for _, path := range grantedStores(view.stores) {
			name := fmt.Sprintf("%s-%.6x", filepath.Base(path), sha256.Sum256([]byte(path)))
			layer := sandbox.Layer{Path: path, Dir: filepath.Join(s.layers, name)}
			inRoot(layer.Upper(), func(upper *os.Root) { toolchain.DropOutdated(upper, ".", path) })
			view.layers = append(view.layers, layer)
		}
	}
	if view.layers, err = c.session.pool.Mount(c.grant, view.layers); err != nil {
		return err
	}
	if last.key == "" || !slices.EqualFunc(view.stores, last.stores, toolchain.Store.Same) ||
		!slices.Equal(view.layers, last.layers) || view.usesPnpm != last.usesPnpm {
		cached.views++
		view.key = fmt.Sprint(" stores ", cached.views)
	}
	// Deep linking walks all that commands have copied, so it gets a twentieth of the time at most.
	start := time.Now()
	deep := start.After(cached.nextLink)
	if s.linkStores(view, deep); deep {
		cached.nextLink = time.Now().Add(20 * time.Since(start))
	}
	c.stores, cached.view = view, view
	return nil
}

func (s *resolvedConfig) linkStores(view storeView, deep bool) {
	inRoot(s.cache, func(cache *os.Root) {
		for _, store := range view.stores {
			if view.hasLayer(store.Path) || !store.Cache || s.listenerError() == nil {
				dropped := store.Link != "" && toolchain.DropOutdated(cache, store.Link, store.Path)
				store.LinkInto(cache, deep || dropped)
			}
		}
		toolchain.LinkSettings(cache, s.readable)
	})
}

// inRoot lets use work inside dir, where commands may have left symlinks, if it exists.
func inRoot(dir string, use func(*os.Root)) {
	if root, err := os.OpenRoot(dir); err == nil {
		use(root)
		_ = root.Close()
	}
}

// writesStore reports whether f changes a store, and sees to it that the change stays private.
func (c *call) writesStore(f *intercept.File) (inStore bool, err error) {
	if strings.HasSuffix(f.Path, "/"+toolchain.PnpmManifest) {
		c.usePrivatePnpmStore(f.Path)
	}
	if inStore, err = c.copyUp(f.Op, f.Path); err == nil && (f.Op == intercept.Rename || f.Op == intercept.Link) {
		_, err = c.copyUp(f.Op, f.From)
	}
	return inStore, err
}

// copyUp reports whether path is in a store or at its link, and copies it where that store has no layer.
func (c *call) copyUp(op intercept.Op, path string) (inStore bool, err error) {
	name, inCache := workspace.Rel(c.config.cache, path)
	for _, store := range c.stores.stores {
		rel, inside := workspace.Rel(store.Path, path)
		if inCache && c.config.cache != "" && store.Link != "" && op != intercept.Remove {
			rel, inside = workspace.Rel(store.Link, name)
		}
		if !inside || store.Overlaps {
			continue
		}
		if inStore = true; store.Link != "" && !c.stores.hasLayer(store.Path) {
			inRoot(c.config.cache, func(cache *os.Root) { err = cmp.Or(err, store.CopyUp(cache, rel)) })
		}
	}
	return inStore, err
}
