package shellexec

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// confine works out how the call must be confined at this moment, and returns the key
// of the workers that are confined so.
func (c *call) confine() (worker.Key, error) {
	e := c.session.executor
	replaced, err := e.timesReplaced(c.base)
	if err != nil {
		return worker.Key{}, err
	}
	find := e.tracker.Load().Current
	if c.grant.ReadOnly && !c.config.rules.NoListener {
		find = e.tracker.Load().Recent
	}
	current := find()
	current.Pin = slices.Concat(c.base.mirrorPins, current.Pin)
	if err := c.findStores(); err != nil {
		return worker.Key{}, err
	}
	c.restricted = c.openGranted(current)
	c.guard = c.newGuard(slices.Concat(c.restricted.Hide, c.ownEnv))
	// A worker has a copy of the ignore file, and a grant of a file does not hold for its replacement.
	var edited []time.Time
	for _, path := range append(slices.Clip(c.access.Read), c.config.ignore) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			edited = append(edited, info.ModTime())
		}
	}
	return worker.Key{
		Grant: c.grant, Scope: c.scope(),
		Layout:    fmt.Sprint(c.base.generation, replaced, " ", current.Key, c.config.paths, c.stores.key, edited),
		Permitted: strings.Join(c.permitted, "\x00"),
		Hosts:     strings.Join(slices.Concat(c.config.Hosts, c.access.Hosts), " "),
	}, nil
}

// timesReplaced counts how often the workspace or its cache has become another directory.
// A grant is to a directory, not to its name, and people do clear caches and clone again.
func (e *Executor) timesReplaced(config *resolvedConfig) (int, error) {
	root, err := os.Stat(config.Root)
	if err != nil {
		return 0, fmt.Errorf("the workspace is gone: %w", err)
	}
	cache := config.findCache()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !os.SameFile(root, e.root) || (cache != nil || e.cache != nil) && !os.SameFile(cache, e.cache) {
		e.root, e.cache, e.roots = root, cache, e.roots+1
	}
	return e.roots, nil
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
