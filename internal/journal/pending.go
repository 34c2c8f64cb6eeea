package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// maxOverlaps bounds the list of a job that outlasts many calls.
const maxOverlaps = 100

// open makes r a pending record, owned for as long as the returned lock is held.
func (s *store) open(r *record) (*flock.Flock, error) {
	for r.ID == "" || s.find(r.ID) >= 0 {
		var id [4]byte
		_, _ = rand.Read(id[:])
		r.ID = fmt.Sprintf("%x", id)
	}
	r.Time = time.Now().UTC()
	owner := flock.New(s.path("pending", r.ID+".lock"))
	err := s.failed(owner.Lock())
	for _, other := range s.pending {
		r.Overlaps = append(r.Overlaps, other.ID)
		if err == nil && len(other.Overlaps) < maxOverlaps {
			other.Overlaps = append(other.Overlaps, r.ID)
			_, err = s.write("pending", other)
		}
	}
	if err == nil {
		_, err = s.write("pending", r)
	}
	if err != nil {
		s.discard(r.ID)
		_ = owner.Unlock()
		return nil, err
	}
	s.pending = append(s.pending, r)
	return owner, nil
}

// commit moves a pending record to the history. It returns nil, and keeps
// nothing, for a call that changed nothing.
func (s *store) commit(r *record) (*Change, error) {
	savedSize := s.attachSaved(r)
	if r.Uncertain {
		for _, d := range r.split().writes {
			if s.config.Protected != nil && s.config.Protected(string(d.Path)) {
				r.NotReverted = append(r.NotReverted, d.Path)
			}
		}
	}
	change := s.change(r)
	writes := len(change.Writes) + len(change.Git) + len(change.Unrestorable)
	if writes+len(change.Reverted) == 0 && r.RestoredGitDir == "" && (r.Undoes == "" || r.Interrupted) {
		s.discard(r.ID)
		return nil, s.saveIndex()
	}
	r.Paths, r.RemovesRepository, r.Scanned = nil, false, 0
	size, err := s.write("changes", r)
	if err != nil {
		return &change, err
	}
	h := summary{
		ID: r.ID, Time: time.Now().UTC(), Size: size + savedSize, Writes: writes, Began: r.Time.UnixNano(),
		Wrote:  r.Wrote,
		Undoes: r.Undoes, Partial: r.Undoes != "" && r.Interrupted,
	}
	line, _ := json.Marshal(h)
	if err := s.historyLog.Append(line); err != nil {
		return &change, s.failed(err)
	}
	s.history = append(s.history, h)
	s.discard(r.ID)
	return &change, s.saveIndex()
}

// loadPending reads the records of unfinished calls, and finds those whose
// process is gone: nobody holds their lock.
func (s *store) loadPending() error {
	s.pending = nil
	files, err := os.ReadDir(s.path("pending"))
	if errors.Is(err, fs.ErrNotExist) {
		mkdir := func(name string) error { return os.MkdirAll(s.path(name), 0o700) }
		err = cmp.Or(mkdir("objects"), mkdir("changes"), mkdir("pending"))
	}
	if err != nil {
		return err
	}
	for _, f := range files {
		id, ok := strings.CutSuffix(f.Name(), ".lock")
		if !ok {
			if !strings.HasSuffix(id, ".json") { // a killed writer's draft
				_ = os.Remove(s.path("pending", id))
			}
			continue
		}
		r, err := s.read("pending", id)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) || s.find(id) >= 0 {
			s.discard(id)
			continue
		} else if err != nil {
			return err
		}
		owner := flock.New(s.path("pending", f.Name()))
		if r.Interrupted, err = owner.TryLock(); err != nil {
			return err
		}
		_ = owner.Unlock()
		s.pending = append(s.pending, r)
	}
	maps.DeleteFunc(s.claims, func(id string, c *claims) bool { return c.log != nil && s.running(id) == nil })
	return nil
}

// running returns the pending record with the given ID, or nil.
func (s *store) running(id string) *record {
	if i := slices.IndexFunc(s.pending, func(r *record) bool { return r.ID == id }); i >= 0 {
		return s.pending[i]
	}
	return nil
}

func (s *store) discard(id string) {
	for _, ext := range []string{".json", ".lock"} {
		_ = os.Remove(s.path("pending", id+ext))
	}
	if s.find(id) < 0 {
		tree.RemoveAll(s.path("files", id))
	}
	s.pending = slices.DeleteFunc(s.pending, func(r *record) bool { return r.ID == id })
}

// Recover completes and returns the changes of calls whose process died. Every
// other method does so too, without telling. It costs next to nothing while no
// call is unfinished.
func (j *Journal) Recover() (changes []Change, err error) {
	if unfinished, _ := os.ReadDir(j.path("pending")); len(unfinished) == 0 {
		return nil, nil
	}
	err = j.lockedWithReserve(func(s *store) error {
		recovered, err := s.recover()
		changes = append(changes, recovered...)
		return err
	})
	return changes, err
}

// recover completes the records of calls whose process is gone.
func (s *store) recover() (changes []Change, err error) {
	dead := slices.DeleteFunc(slices.Clone(s.pending), func(r *record) bool { return !r.Interrupted })
	if len(dead) == 0 || s.root.Stat(".").Kind != tree.Dir {
		return nil, nil
	}
	for _, r := range dead {
		tree.RemoveTemp(s.root, tempName(r.ID), r.Paths)
	}
	if err := s.sync(context.Background(), syncOptions{}); err != nil {
		return nil, err
	}
	slices.SortFunc(dead, func(a, b *record) int { return a.Time.Compare(b.Time) })
	for _, r := range dead {
		if err := s.restoreGitDir(r); errors.As(err, new(*storeError)) { // after any other, the change lists the loss
			return changes, err
		}
		r.Uncertain = r.Uncertain || !r.Watched && r.Paths == nil
		change, err := s.commit(r)
		if err != nil {
			return changes, err
		} else if change != nil {
			changes = append(changes, *change)
		}
	}
	return changes, nil
}
