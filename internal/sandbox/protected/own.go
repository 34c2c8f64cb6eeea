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
	store string // holds files as JSON, so that a later server knows them too

	mu    sync.Mutex
	files map[string]ownFile // by path
}

type ownFile struct {
	Sum    string    // the SHA-256 of what commands left there
	opened time.Time // when a command began to write it, until Sum is known
}

// LoadOwnFiles reads what an earlier server knew of the workspace at root.
func LoadOwnFiles(stateDir, root string) *OwnFiles {
	o := &OwnFiles{store: filepath.Join(workspace.StateDirFor(stateDir, root), "own-env.json")}
	if json.Unmarshal(workspace.ReadRegular(o.store, maxEnvFile), &o.files) != nil || o.files == nil {
		o.files = map[string]ownFile{} // the files are then hidden
	}
	return o
}

func checksum(path string) string {
	return fmt.Sprintf("%x", sha256.Sum256(workspace.ReadRegular(path, maxEnvFile)))
}

// owns reports whether the file at path is as commands left it. The caller holds mu.
func (o *OwnFiles) owns(path string) bool {
	f, known := o.files[path]
	if info, err := os.Lstat(path); !known || err != nil || !info.Mode().IsRegular() {
		return false
	}
	return !f.opened.IsZero() || f.Sum == checksum(path)
}

// List returns the files in dir that are the commands' own now.
func (o *OwnFiles) List(dir string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.files)), func(path string) bool {
		return !workspace.Within(dir, path) || !o.owns(path)
	})
}

// Use reports whether a file is the commands' own, or becomes so as it is created.
func (o *OwnFiles) Use(path string, write, creates bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	own := creates && len(o.files) < maxOwnFiles || o.owns(path)
	if own && write {
		written := ownFile{opened: time.Now()}
		o.files[path] = written
		time.AfterFunc(writeTime, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			if o.files[path] == written {
				o.files[path] = ownFile{Sum: checksum(path)}
			}
		})
	}
	return own
}

// Move is told of a directory that is about to be renamed, and returns where the own files in it will be.
func (o *OwnFiles) Move(from, to string) (moved []string) {
	paths := o.List(from)
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, old := range paths {
		path := to + old[len(from):]
		o.files[path], moved = ownFile{Sum: checksum(old)}, append(moved, path)
	}
	return moved
}

// Settle notes the content of files that a call wrote, and returns those that are still own.
func (o *OwnFiles) Settle(paths []string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, path := range paths {
		if !o.files[path].opened.IsZero() {
			o.files[path] = ownFile{Sum: checksum(path)}
		}
	}
	maps.DeleteFunc(o.files, func(path string, f ownFile) bool { return f.opened.IsZero() && !o.owns(path) })
	// If this fails, a later server hides them.
	if data, err := json.Marshal(o.files); err == nil && os.MkdirAll(filepath.Dir(o.store), 0o700) == nil {
		_ = atomicfile.Write(o.store, data, atomicfile.Options{})
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !o.owns(path) })
}
