package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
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
func (j *Journal) open(r *record) (*flock.Flock, error) {
	for r.ID == "" || j.find(r.ID) >= 0 {
		r.ID = fmt.Sprintf("%08x", rand.Uint32())
	}
	r.Time, r.Owner = time.Now().UTC(), j.ownerID
	slices.Sort(r.Paths)
	owner := flock.New(j.claimLog(r.ID))
	err := j.failed(owner.Lock())
	for _, other := range j.pending {
		r.Overlaps = append(r.Overlaps, other.ID)
		if err == nil && len(other.Overlaps) < maxOverlaps {
			other.Overlaps = append(other.Overlaps, r.ID)
			err = j.update(other)
		}
	}
	if err == nil {
		_, err = j.create("pending", r)
	}
	if err != nil {
		j.discard(r.ID)
		return nil, errors.Join(err, owner.Unlock())
	}
	j.pending = append(j.pending, r)
	return owner, nil
}

// commit moves a pending record to the history. It returns nil, and keeps
// nothing, for a call that changed nothing.
func (j *Journal) commit(r *record) (*Change, error) {
	savedSize := j.attachSaved(r)
	if r.Uncertain {
		r.NotReverted = j.protectedWrites(r)
	}
	change := j.change(r)
	writes := len(change.Writes) + len(change.Git) + len(change.Unrestorable)
	if writes+len(change.Reverted) == 0 && r.RestoredGitDir == "" && (r.Undoes == "" || r.Interrupted) {
		j.discard(r.ID)
		return nil, j.saveIndex()
	}
	r.running = running{}
	size, err := j.create("changes", r)
	if err != nil {
		return &change, err
	}
	h := summary{
		ID: r.ID, Time: time.Now().UTC(), Size: size + savedSize, Writes: writes,
		Began: r.Time.UnixNano(), Wrote: r.Wrote, Undoes: r.Undoes, Partial: r.Undoes != "" && r.Interrupted,
	}
	line, _ := json.Marshal(h)
	if err := j.historyLog.Append(line); err != nil {
		return &change, j.failed(err)
	}
	j.history = append(j.history, h)
	j.discard(r.ID)
	return &change, j.saveIndex()
}

func (j *Journal) protectedWrites(r *record) (paths []tree.Text) {
	for _, d := range r.split().writes {
		if j.config.Protected != nil && j.config.Protected(string(d.Path)) {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

// loadPending reads the records of unfinished calls, and finds those whose
// process is gone: nobody holds their lock.
func (j *Journal) loadPending() error {
	j.pending = nil
	files, err := os.ReadDir(j.path("pending"))
	if errors.Is(err, fs.ErrNotExist) {
		mkdir := func(name string) error { return os.MkdirAll(j.path(name), 0o700) }
		err = cmp.Or(mkdir("objects"), mkdir("changes"), mkdir("pending"))
	}
	if err != nil {
		return err
	}
	for _, f := range files {
		id, ok := strings.CutSuffix(f.Name(), ".lock")
		if !ok {
			if !strings.HasSuffix(id, ".json") { // a killed writer's draft
				_ = os.Remove(j.path("pending", id))
			}
			continue
		}
		r, err := j.read("pending", id)
		if errors.Is(err, errNoRecord) || j.find(id) >= 0 {
			j.discard(id)
			continue
		} else if err != nil {
			return err
		}
		owner := flock.New(j.claimLog(id))
		if r.Interrupted, err = owner.TryLock(); err != nil {
			return err
		}
		_ = owner.Unlock()
		j.pending = append(j.pending, r)
	}
	maps.DeleteFunc(j.claims, func(id string, c *claims) bool { return !c.local && j.pendingRecord(id) == nil })
	return nil
}

// pendingRecord returns the record of an unfinished call, or nil.
func (j *Journal) pendingRecord(id string) *record {
	if i := slices.IndexFunc(j.pending, func(r *record) bool { return r.ID == id }); i >= 0 {
		return j.pending[i]
	}
	return nil
}

func (j *Journal) discard(id string) {
	_ = os.Remove(j.path("pending", id+".json"))
	_ = os.Remove(j.claimLog(id))
	if j.find(id) < 0 {
		tree.RemoveAll(j.path("files", id))
	}
	j.pending = slices.DeleteFunc(j.pending, func(r *record) bool { return r.ID == id })
}

// Recover completes and returns the changes of calls whose process died. Every
// other method does so too, without telling. It costs next to nothing while no
// call is unfinished.
func (j *Journal) Recover() (changes []Change, err error) {
	if unfinished, _ := os.ReadDir(j.path("pending")); len(unfinished) == 0 {
		return nil, nil
	}
	err = j.lockedWithReserve(func() error {
		recovered, err := j.recover()
		changes = append(changes, recovered...)
		return err
	})
	return changes, err
}

func (j *Journal) recover() (changes []Change, err error) {
	dead := slices.DeleteFunc(slices.Clone(j.pending), func(r *record) bool { return !r.Interrupted })
	if len(dead) == 0 || j.root.Stat(".").Kind != tree.Dir {
		return nil, nil
	}
	for _, r := range dead {
		tree.RemoveTemp(j.root, tempName(r.ID), r.Paths)
	}
	if err := j.sync(context.Background(), syncOptions{}); err != nil {
		return nil, err
	}
	slices.SortFunc(dead, func(a, b *record) int { return a.Time.Compare(b.Time) })
	for _, r := range dead {
		if err := j.restoreGitDir(r); errors.As(err, new(*storeError)) { // after any other, the change lists the loss
			return changes, err
		}
		r.Uncertain = r.Uncertain || !r.Watched && r.Paths == nil
		change, err := j.commit(r)
		if err != nil {
			return changes, err
		} else if change != nil {
			changes = append(changes, *change)
		}
	}
	return changes, nil
}
