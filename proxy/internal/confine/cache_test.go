//go:build unix

package confine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

func TestOnlyAnUnusedCacheWithoutDataExpires(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	const pear = "npm/_npx/1/node_modules/pear/"
	old := time.Now().Add(-2 * cacheLifetime)
	for _, c := range []struct {
		name, saved            string
		recent, running, stays bool
	}{
		{name: "unused"},
		{name: "cached", saved: "pear/index"},
		{name: "compiled", saved: "uv/1/site-packages/__pycache__/a.pyc.1"},
		{name: "recent", recent: true, stays: true},
		{name: "running", running: true, stays: true},
		{name: "node", saved: pear + "memory.jsonl", stays: true},
		{name: "python", saved: "uv/1/site-packages/notes", stays: true},
	} {
		cache, done := openCache(c.name, nil)
		write := func(name string, at time.Time) {
			path := filepath.Join(cache, name)
			err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
			if err := errors.Join(err, os.Chtimes(path, at, at)); err != nil {
				t.Fatal(err)
			}
		}
		write(pear+"README.md", old)
		write(pear+"index.js", old)
		if c.saved != "" {
			write(c.saved, old.Add(time.Second))
		}
		if t.Cleanup(done); !c.running {
			done()
		}
		if !c.recent {
			_ = os.Chtimes(cache, old, old)
		}
		expireCaches(filepath.Dir(cache))
		if workspace.Exists(cache) != c.stays || workspace.Exists(cache+".old") {
			t.Errorf("%s: want the cache to stay: %v", c.name, c.stays)
		}
	}
}
