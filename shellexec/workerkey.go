package shellexec

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// workerKey identifies the confinement that a call needs now, and lists the paths to protect.
func (e *Executor) workerKey(config *resolvedConfig, grant worker.Grant) (worker.Key, protected.Mounts, error) {
	root, err := os.Stat(config.Root)
	if err != nil {
		return worker.Key{}, protected.Mounts{}, fmt.Errorf("the workspace is gone: %w", err)
	}
	cache := config.findCache()
	shields := e.tracker.Load().Current()
	shields.Pin = slices.Concat(config.mirrorPins, shields.Pin)
	e.mu.Lock()
	defer e.mu.Unlock()
	// A grant is to a directory, not to its name, and people do clear caches and clone again.
	if !os.SameFile(root, e.root) || (cache != nil || e.cache != nil) && !os.SameFile(cache, e.cache) {
		e.root, e.cache, e.roots = root, cache, e.roots+1
	}
	return worker.Key{Grant: grant, Layout: fmt.Sprint(config.generation, e.roots, " ", shields.Key)}, shields, nil
}

// findCache returns the directory for build caches, which it makes if need be, or
// nil if there can be none.
func (s *resolvedConfig) findCache() os.FileInfo {
	if s.cache == "" {
		return nil
	}
	info, err := os.Stat(s.cache)
	if err != nil && os.MkdirAll(s.cache, 0o700) == nil {
		info, _ = os.Stat(s.cache)
	}
	return info
}

// mounts returns the protected mounts that the call's worker gets.
func (c *call) mounts() protected.Mounts {
	if c.config.Tier == sandbox.None {
		return protected.Mounts{}
	}
	set := c.shields
	if c.grant.Reinit {
		set.GitConfig = nil
	}
	// A mount would keep a whole project from being removed, so below the root the listener does the work.
	watched := c.config.listenerError() == nil
	unmounted := func(path string) bool {
		unit, _ := c.guard.Unit(path)
		if filepath.Base(path) == ".git" {
			unit.Project = filepath.Dir(path)
		}
		nested := unit.Project != c.config.Root && workspace.Within(c.config.Root, unit.Project)
		return watched && nested || c.guard.Permitted(path) ||
			slices.ContainsFunc(c.permitted, func(inside string) bool { return workspace.Within(path, inside) })
	}
	set.Protect = slices.DeleteFunc(slices.Clone(set.Protect), unmounted)
	set.GitConfig = slices.DeleteFunc(slices.Clone(set.GitConfig), unmounted)
	set.Pin = slices.DeleteFunc(slices.Clone(set.Pin), func(dir string) bool {
		holds := func(path string) bool { return workspace.Within(dir, path) }
		return !slices.ContainsFunc(set.Protect, holds) && !slices.ContainsFunc(set.GitConfig, holds)
	})
	return set
}
