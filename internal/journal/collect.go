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
func (s *store) collect() {
	size := s.blobs.Size() + s.index.Size() + s.historyLog.Size() + diskUsage(s.path(unusedCopies))
	for _, h := range s.history {
		size += h.Size
	}
	expired := len(s.history) > 0 && time.Since(s.history[0].Time)-s.config.MaxAge/32 > s.config.MaxAge
	if (size > s.config.MaxSize || expired) && s.sweep() != nil {
		s.forget()
	}
}

// sweep keeps the workspace's copy, running calls, and the newest changes that fit.
func (s *store) sweep() error {
	tree.RemoveAll(s.path(unusedCopies))
	live, size := map[blobs.Hash]bool{}, s.index.Size()
	var marked []blobs.Hash
	mark := func(e tree.Entry) {
		if e.HasBlob() && !live[e.Hash] {
			live[e.Hash], marked = true, append(marked, e.Hash)
			size += s.blobs.Cost(e.Hash)
		}
	}
	markRecord := func(r *record) {
		for _, d := range slices.Concat(r.Edits, r.Reverted, r.Secrets) {
			mark(d.Before)
			mark(d.After)
		}
	}
	for _, e := range s.index.Beneath("") {
		mark(e)
	}
	for _, r := range s.pending {
		markRecord(r)
	}
	var kept []summary
	for _, h := range slices.Backward(s.history) {
		r, err := s.read("changes", h.ID)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
			continue
		} else if err != nil {
			return err
		}
		marked, size = nil, size+h.Size
		markRecord(r)
		if time.Since(h.Time) > s.config.MaxAge || len(kept) > 0 && size > s.config.MaxSize-s.config.MaxSize/8 {
			for _, hash := range marked {
				delete(live, hash)
			}
			break
		}
		kept = append(kept, h)
	}
	slices.Reverse(kept)
	if err := s.keepOnly(kept); err != nil {
		return err
	}
	return s.blobs.Retain(live)
}

func (s *store) keepOnly(history []summary) error {
	lines, ids := make([][]byte, len(history)), map[string]bool{}
	for i, h := range history {
		lines[i], _ = json.Marshal(h)
		ids[h.ID] = true
	}
	if err := s.historyLog.Rewrite(lines...); err != nil {
		return err
	}
	s.history = history
	for _, r := range s.pending {
		ids[r.ID] = true
	}
	for _, subdir := range []string{"changes", "files"} {
		files, _ := os.ReadDir(s.path(subdir))
		for _, f := range files {
			if !ids[strings.TrimSuffix(f.Name(), ".json")] {
				tree.RemoveAll(s.path(subdir, f.Name()))
			}
		}
	}
	return nil
}

// ExpireOthers removes what StateDir holds for workspaces that no longer exist, once
// it has not been used for MaxAge. Nothing else would ever clean those. Most calls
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
				tree.RemoveAll(filepath.Dir(other.dir))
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
