package shellexec

import (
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
	key string
}

// storeCache holds a session's latest view.
type storeCache struct {
	mu                sync.Mutex
	view              storeView
	views             int // how many have differed
	checked, nextLink time.Time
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

// grant adds the stores to a worker's confinement.
func (v storeView) grant(spec *sandbox.Spec) {
	spec.Read, spec.Layers = append(spec.Read, grantedStores(v.stores)...), v.layers
	for _, layer := range v.layers {
		spec.Write = append(spec.Write, layer.Path)
	}
}

func (v storeView) hasLayer(path string) bool {
	return slices.ContainsFunc(v.layers, func(layer sandbox.Layer) bool { return workspace.Within(layer.Path, path) })
}

// findStores sets c.stores. A call that only reads makes do with a recent view.
func (c *call) findStores() (err error) {
	s, cached := c.config, &c.session.stores
	if s.Tier == sandbox.None {
		return nil
	}
	cached.mu.Lock()
	defer cached.mu.Unlock()
	if c.stores = cached.view; c.grant.ReadOnly && !c.grant.Network && time.Since(cached.checked) < time.Second {
		return nil
	}
	_, noLockFile := os.Stat(filepath.Join(s.Root, "pnpm-lock.yaml"))
	view := storeView{stores: s.stores()}
	view.usesPnpm = cached.view.usesPnpm || noLockFile == nil || strings.Contains(c.label, "pnpm")
	var wanted []sandbox.Layer
	for _, path := range grantedStores(view.stores) {
		// Commands cannot write beside their cache, unless a grant holds both.
		if s.layers != "" && !s.insideGrant(s.layers) {
			name := fmt.Sprintf("%s-%.6x", filepath.Base(path), sha256.Sum256([]byte(path)))
			wanted = append(wanted, sandbox.Layer{Path: path, Dir: filepath.Join(s.layers, name)})
		}
	}
	for _, layer := range wanted {
		inRoot(layer.Upper(), func(upper *os.Root) { toolchain.DropOutdated(upper, ".", layer.Path) })
	}
	if view.layers, err = c.session.pool.Mount(c.grant, wanted); err != nil {
		return err
	}
	if view.key = cached.view.key; !slices.EqualFunc(view.stores, cached.view.stores, toolchain.Store.Same) ||
		!slices.Equal(view.layers, cached.view.layers) || view.usesPnpm != cached.view.usesPnpm {
		cached.views++
		view.key = fmt.Sprint(" stores ", cached.views)
	}
	// Deep linking walks all that commands have copied, so it gets a twentieth of the time at most.
	start := time.Now()
	deep := start.After(cached.nextLink)
	if s.linkStores(view, deep); deep {
		cached.nextLink = time.Now().Add(20 * time.Since(start))
	}
	c.stores, cached.view, cached.checked = view, view, time.Now()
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
	paths := []string{f.Path}
	if f.Op == intercept.Rename || f.Op == intercept.Link {
		paths = append(paths, f.From)
	}
	for _, path := range paths {
		for _, store := range c.stores.stores {
			linked := store.Link != "" && f.Op != intercept.Remove &&
				workspace.Within(c.config.cache+"/"+store.Link, path)
			if store.Overlaps || !linked && !workspace.Within(store.Path, path) {
				continue
			}
			inStore = inStore || path == f.Path
			if !c.stores.hasLayer(store.Path) {
				inRoot(c.config.cache, func(cache *os.Root) { err = store.CopyUp(cache, path) })
			}
		}
	}
	return inStore, err
}
