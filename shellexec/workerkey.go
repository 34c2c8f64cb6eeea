package shellexec

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// workerKey identifies the confinement that a call needs now, and lists the paths to protect.
func (e *Executor) workerKey(grant worker.Grant) (worker.Key, protected.Mounts, error) {
	root, err := os.Stat(e.config.Root)
	if err != nil {
		return worker.Key{}, protected.Mounts{}, fmt.Errorf("the workspace is gone: %w", err)
	}
	cache := e.config.findCache()
	shields := e.shields.Current()
	shields.Pin = slices.Concat(e.config.mirrorPins, shields.Pin)
	e.mu.Lock()
	defer e.mu.Unlock()
	// A grant is to a directory, not to its name, and people do clear caches and clone again.
	if !os.SameFile(root, e.root) || (cache != nil || e.cache != nil) && !os.SameFile(cache, e.cache) {
		e.root, e.cache, e.roots = root, cache, e.roots+1
	}
	return worker.Key{Grant: grant, Layout: fmt.Sprint(e.roots, " ", shields.Key)}, shields, nil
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
	if c.grant.Repository {
		inGit := func(path string) bool { return strings.Contains(path+"/", "/.git/") }
		set.Pin, set.Protect = slices.DeleteFunc(slices.Clone(set.Pin), inGit), slices.DeleteFunc(slices.Clone(set.Protect), inGit)
	}
	if c.grant.Repository || c.grant.Reinit {
		set.GitConfig = nil
	}
	return set
}
