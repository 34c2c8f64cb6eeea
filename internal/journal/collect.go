package journal

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/blobs"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// collect keeps the store within its bounds. Both have some slack, so that it
// seldom has work. A failure loses nothing, and the next call tries again.
func (j *Journal) collect() {
	size := j.blobs.Size() + j.index.Size() + j.historyLog.Size() + diskUsage(j.path(unusedCopies))
	for _, h := range j.history {
		size += h.Size
	}
	expired := len(j.history) > 0 && time.Since(j.history[0].Time)-j.config.MaxAge/32 > j.config.MaxAge
	if (size > j.config.MaxSize || expired) && j.sweep() != nil {
		j.blobs.Discard()
		j.forget()
	}
}

// sweep keeps the workspace's copy, running calls, and the newest changes that fit.
func (j *Journal) sweep() error {
	tree.RemoveAll(j.path(unusedCopies))
	live, size := map[blobs.Hash]bool{}, j.index.Size()
	var marked []blobs.Hash
	mark := func(e tree.Entry) {
		if e.HasBlob() && !live[e.Hash] {
			live[e.Hash], marked = true, append(marked, e.Hash)
			size += j.blobs.Cost(e.Hash)
		}
	}
	markRecord := func(r *record) {
		for _, d := range slices.Concat(r.Edits, r.Reverted, r.Secrets) {
			mark(d.Before)
			mark(d.After)
		}
	}
	for _, e := range j.index.Beneath("") {
		mark(e)
	}
	for _, r := range j.pending {
		markRecord(r)
	}
	var kept []summary
	marked = nil
	err := j.eachChange(func(h summary, r *record) bool {
		marked, size = nil, size+h.Size
		markRecord(r)
		if time.Since(h.Time) > j.config.MaxAge || len(kept) > 0 && size > j.config.MaxSize-j.config.MaxSize/8 {
			return false
		}
		kept, marked = append(kept, h), nil
		return true
	})
	if err != nil {
		return err
	}
	for _, hash := range marked { // of the first change that does not fit
		delete(live, hash)
	}
	slices.Reverse(kept)
	if err := j.keepOnly(kept); err != nil {
		return err
	}
	return j.blobs.Retain(live)
}

func (j *Journal) keepOnly(history []summary) error {
	lines, ids := make([][]byte, len(history)), map[string]bool{}
	for i, h := range history {
		lines[i], _ = json.Marshal(h)
		ids[h.ID] = true
	}
	if err := j.historyLog.Rewrite(lines...); err != nil {
		return err
	}
	j.history = history
	for _, r := range j.pending {
		ids[r.ID] = true
	}
	for _, subdir := range []string{"changes", "files"} {
		files, _ := os.ReadDir(j.path(subdir))
		for _, f := range files {
			if !ids[strings.TrimSuffix(f.Name(), ".json")] {
				tree.RemoveAll(j.path(subdir, f.Name()))
			}
		}
	}
	return nil
}

// ExpireOthers removes the state and the caches of workspaces that no longer exist, once
// they have not been used for MaxAge. Nothing else would ever clean those. Most calls
// return at once, since it looks only now and then.
func (j *Journal) ExpireOthers() {
	now := time.Now().UnixNano()
	next := j.nextExpiry.Load()
	if now < next || !j.nextExpiry.CompareAndSwap(next, now+int64(min(time.Hour, j.config.MaxAge/4))) {
		return
	}
	others, _ := os.ReadDir(filepath.Dir(filepath.Dir(j.dir)))
	for _, dir := range others {
		other := &Journal{dir: j.path("..", "..", dir.Name(), "journal")}
		used, err := os.Stat(other.path("pending"))
		if err != nil || time.Since(used.ModTime()) <= j.config.MaxAge {
			continue
		}
		if root := other.storedRoot(j.config.StateDir); root != "" {
			if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
				for _, dir := range append(workspace.CacheDirsFor(root), filepath.Dir(other.dir)) {
					tree.RemoveAll(dir)
				}
			}
		}
	}
}

// storedRoot returns the workspace that the store belongs to, or "". Format 1 has
// it only within the working directory of its changes.
func (j *Journal) storedRoot(stateDir string) string {
	if root, err := os.ReadFile(j.path("root")); err == nil {
		return string(root)
	}
	changes, _ := os.ReadDir(j.path("changes"))
	for _, f := range changes {
		if r, err := j.read("changes", strings.TrimSuffix(f.Name(), ".json")); err == nil {
			for dir := string(r.Dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
				if workspace.StateDirFor(stateDir, dir) == filepath.Dir(j.dir) {
					return dir
				}
			}
		}
	}
	return ""
}
