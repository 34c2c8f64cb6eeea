package confine

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// cacheLifetime is how long a server's cache is kept after its last use.
const cacheLifetime = 30 * 24 * time.Hour

// openCache returns a server's private cache, which lasts from run to run, or "" if there is
// no place for one. It does not expire before done is called.
func openCache(name string, args []string) (cache string, done func()) {
	base, hasHome := workspace.CacheDir()
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q", name, args))
	cache = workspace.Resolve(filepath.Join(base, "servers", fmt.Sprintf("%.8x", id)))
	if !hasHome || os.MkdirAll(cache, 0o700) != nil {
		return "", func() {}
	}
	markUsed(cache)
	lock := flock.New(cache, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryRLock() // without it, only its age keeps the cache
	return cache, func() {
		markUsed(cache)
		_ = lock.Unlock()
	}
}

func markUsed(cache string) { _ = os.Chtimes(cache, time.Time{}, time.Now()) }

// expireCaches removes, as far as it can, the caches in dir that have outlived their use.
func expireCaches(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		cache := filepath.Join(dir, entry.Name())
		lock := flock.New(cache, flock.SetFlag(os.O_RDONLY))
		if info, err := entry.Info(); err != nil || !info.IsDir() || time.Since(info.ModTime()) < cacheLifetime {
			continue
		} else if holdsData(cache) {
			markUsed(cache) // so that not every start searches it
		} else if free, _ := lock.TryLock(); free && os.Rename(cache, cache+".old") == nil {
			_ = sandbox.RemoveTemp(cache + ".old") // no server finds half a cache if this is cut short
		}
		_ = lock.Unlock()
	}
}

// holdsData reports whether a server has saved a file beside the code that was installed in
// its cache, as server-memory does: one that is newer than all that the installer wrote.
func holdsData(cache string) bool {
	var installed, saved int64
	_ = filepath.WalkDir(cache, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Lstat(path)
		switch name := filepath.Base(path); {
		case err != nil, info.IsDir(), strings.Contains(path, "/__pycache__/"):
		case !workspace.HasPart(path, []string{"node_modules", "site-packages"}):
		case isCode(path), name == ".package-lock.json", name == "RECORD":
			installed = max(installed, info.ModTime().UnixMilli())
		default:
			saved = max(saved, info.ModTime().UnixMilli())
		}
		return nil
	})
	return saved > installed
}
