package protected

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	maxOwnFiles = 256
	maxEnvFile  = 1 << 20
	// writeTime is how long after a command opens a file a change to it counts as that command's.
	writeTime = 3 * time.Second
)

// OwnFiles holds the .env files that commands created, which they may go on reading and
// changing. One that anybody else changes is theirs from then on, and hidden like any other.
// It is safe for concurrent use.
type OwnFiles struct {
	store string // a JSON object like sums, so that a later server knows them too

	mu     sync.Mutex
	sums   map[string]string    // by path, the SHA-256 of what commands left there
	opened map[string]time.Time // when a call that has not ended last began to write it
}

// LoadOwnFiles reads what an earlier server knew of the workspace at root.
func LoadOwnFiles(stateDir, root string) *OwnFiles {
	o := &OwnFiles{store: filepath.Join(workspace.StateDirFor(stateDir, root), "own-env.json"),
		opened: map[string]time.Time{}}
	if json.Unmarshal(workspace.ReadRegular(o.store, maxEnvFile), &o.sums) != nil || o.sums == nil {
		o.sums = map[string]string{} // the files are then hidden
	}
	return o
}

func checksum(path string) string {
	return fmt.Sprintf("%x", sha256.Sum256(workspace.ReadRegular(path, maxEnvFile)))
}

// owns reports whether the file at path is as commands left it. The caller holds mu.
func (o *OwnFiles) owns(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if opened, ok := o.opened[path]; ok {
		return info.ModTime().Before(opened.Add(writeTime))
	}
	sum, ok := o.sums[path]
	return ok && sum == checksum(path)
}

// List returns the files in dir that are the commands' own now.
func (o *OwnFiles) List(dir string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	paths := slices.Concat(slices.Collect(maps.Keys(o.sums)), slices.Collect(maps.Keys(o.opened)))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return !workspace.Within(dir, path) || !o.owns(path)
	})
}

// Use reports whether a file is the commands' own, or becomes so as it is created.
func (o *OwnFiles) Use(path string, write, creates bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	own := creates && len(o.sums)+len(o.opened) < maxOwnFiles || o.owns(path)
	if own && write {
		o.opened[path] = time.Now()
	}
	return own
}

// Move is told of a directory that is about to be renamed, and returns where the own files in it will be.
func (o *OwnFiles) Move(from, to string) (moved []string) {
	paths := o.List(from)
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, path := range paths {
		if rel, ok := workspace.Rel(from, path); ok {
			o.sums[filepath.Join(to, rel)], moved = checksum(path), append(moved, filepath.Join(to, rel))
		}
	}
	return moved
}

// Settle notes the content of files that a call wrote, and returns those that are still own.
func (o *OwnFiles) Settle(paths []string) (own []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, path := range paths {
		if o.owns(path) {
			o.sums[path], own = checksum(path), append(own, path)
		}
		delete(o.opened, path)
	}
	maps.DeleteFunc(o.sums, func(path, _ string) bool { return !o.owns(path) })
	// If this fails, a later server hides them.
	if data, err := json.Marshal(o.sums); err == nil && os.MkdirAll(filepath.Dir(o.store), 0o700) == nil {
		_ = atomicfile.Write(o.store, data, atomicfile.Options{})
	}
	return own
}
