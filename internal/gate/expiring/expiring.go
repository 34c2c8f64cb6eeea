// Package expiring stores values as private JSON files, for a limited time and in a limited number.
package expiring

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
)

// Files are the files in Dir that are named for a key and Suffix. Processes may share them.
type Files[T any] struct {
	Dir, Suffix string
	// Lifetime, which counts from the last Put, and Max are the limits that Prune applies.
	Lifetime time.Duration
	Max      int
}

func (f Files[T]) path(key string) string { return filepath.Join(f.Dir, filepath.Base(key+f.Suffix)) }

// Get returns the value under key. A damaged one counts as missing.
func (f Files[T]) Get(key string) (value T, ok bool) {
	if info, err := os.Lstat(f.path(key)); err != nil || !info.Mode().IsRegular() {
		return value, false
	}
	data, err := os.ReadFile(f.path(key))
	ok = err == nil && json.Unmarshal(data, &value) == nil
	return value, ok
}

// Put stores value under key in one step.
func (f Files[T]) Put(key string, value T) error {
	data, err := json.Marshal(value)
	if err := errors.Join(err, os.MkdirAll(f.Dir, 0o700)); err != nil {
		return err
	}
	return atomicfile.Write(f.path(key), data, atomicfile.Options{})
}

// Remove reports whether this call removed the value under key. Of callers that race, one does.
func (f Files[T]) Remove(key string) bool { return os.Remove(f.path(key)) == nil }

// Keys returns the keys, and when each was last put.
func (f Files[T]) Keys() (map[string]time.Time, error) {
	entries, err := os.ReadDir(f.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	keys := map[string]time.Time{}
	for _, entry := range entries {
		key, ok := strings.CutSuffix(entry.Name(), f.Suffix)
		if info, err := entry.Info(); ok && err == nil {
			keys[key] = info.ModTime()
		}
	}
	return keys, err
}

// Prune removes the values that have expired, and the oldest of too many. It leaves the one under spare.
func (f Files[T]) Prune(spare string) {
	put, _ := f.Keys()
	newestFirst := func(a, b string) int { return put[b].Compare(put[a]) }
	for i, key := range slices.SortedFunc(maps.Keys(put), newestFirst) {
		if key != spare && (i >= f.Max || time.Since(put[key]) > f.Lifetime) {
			f.Remove(key)
		}
	}
}
