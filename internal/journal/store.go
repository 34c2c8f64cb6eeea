package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
	"github.com/sinkguard/sinkguard/internal/journal/blobs"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// version is the stored format. A store with a higher number is refused. Every
// later version must open the samples in testdata.
//
// The store is state_dir/workspaces/NAME-HASH/journal, with mode 0700. Removing
// it while no call runs starts a new journal. It holds:
//
//	version          this number
//	root             the workspace's path
//	lock             the store's flock
//	reserve          space that is freed to record a call that fills the disk
//	changes/ID.json  a finished call: see [record] and [tree.Entry]
//	pending/ID.json  a running call
//	pending/ID.lock  flocked by that call's process, and a log of its claims: see [claim]
//	history          a log with a JSON [summary] of each change, in order of ending
//	index            a log of the workspace's last known entries: see [tree.Index]
//	objects/         file contents: see package blobs
//	files/ID/        what a change removed or replaced and objects/ has no copy of: see [saver]
//	backup/          git's objects, for calls with no listener, and copies that may be needed again
//	prunings/        for each git directory, the time when the user last removed objects from it
//
// Format 1 had one write for each path, none of git's files but hooks and config,
// and a backup of .git in repository/. Its records are read as they are.
//
// Package appendlog describes a log. Only large batches and rewrites are synced,
// so a power cut may lose the last half minute. Contents are checked against
// their hash before an undo starts.
const version = 2

// A summary is a change's line in the history.
type summary struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"` // when it ended
	Size   int64     `json:"size"` // of its record and its saved files
	Writes int       `json:"writes"`
	// Began and Wrote are the times of its start and its last write. Format 1 lacks them.
	Began  int64  `json:"began,omitzero"`
	Wrote  int64  `json:"wrote,omitzero"`
	Undoes string `json:"undoes,omitzero"`
	// Partial marks an undo that did not finish.
	Partial bool `json:"partial,omitzero"`
}

func (j *Journal) path(names ...string) string {
	return filepath.Join(j.dir, filepath.Join(names...))
}

// takeTurn waits for the turn, and returns the function that gives it up.
func (j *Journal) takeTurn() (release func()) {
	j.turn <- struct{}{}
	return func() { <-j.turn }
}

// locked runs work with the store locked and up to date. The caller holds the turn.
func (j *Journal) locked(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return j.failed(err)
	}
	lock := flock.New(j.path("lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return j.failed(err)
	}
	defer func() { _ = lock.Unlock() }()
	if err := j.refresh(); err != nil {
		j.forget()
		return j.failed(err)
	}
	err := work()
	j.indexFile = tree.Stat(j.path("index"))
	if errors.As(err, new(*storeError)) || err != nil && ctx.Err() != nil {
		j.blobs.Discard()
		j.forget()
	}
	return err
}

// forget drops what is known of the store, which after an error may be ahead of the disk.
func (j *Journal) forget() {
	j.index, j.blobs = tree.NewIndex(j.path("index")), blobs.New(j.path("objects"))
	j.historyLog, j.unsaved, j.measured = appendlog.File{Path: j.path("history")}, nil, time.Time{}
}

// lockedWithReserve takes the turn and the lock for work that must succeed on a full
// disk too. It may run work twice.
func (j *Journal) lockedWithReserve(work func() error) error {
	defer j.takeTurn()()
	err := j.locked(context.Background(), work)
	if !diskFull(err) {
		return err
	}
	return j.locked(context.Background(), func() error {
		_ = os.Remove(j.path("reserve"))
		j.diskFull = true
		return work()
	})
}

// withStore runs work after completing interrupted calls. If there is no store, it returns absent.
func (j *Journal) withStore(absent error, work func() error) error {
	if _, err := os.Stat(j.path("version")); errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	return j.lockedWithReserve(func() error {
		if _, err := j.recover(); err != nil {
			return err
		}
		return work()
	})
}

// reserve sets space aside before a call, so that one which fills the disk can still be recorded.
func (j *Journal) reserve() error {
	if workspace.Exists(j.path("reserve")) {
		return nil
	}
	filler := make([]byte, 256<<10)
	_, _ = rand.Read(filler) // zeros take no space on a disk that compresses
	return j.failed(atomicfile.Write(j.path("reserve"), filler, atomicfile.Options{}))
}

func (j *Journal) refresh() error {
	text, err := os.ReadFile(j.path("version"))
	found, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	switch j.diskFull, j.outdated = false, found < version; {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case found < 1:
		return errors.New("its version file is damaged; remove the directory to start a new journal")
	case found > version:
		return fmt.Errorf("it has format version %d and this sinkguard reads version %d; upgrade sinkguard", found,
			version)
	}
	err = j.historyLog.Follow(func() { j.history = nil }, func(line []byte) error {
		j.history = append(j.history, summary{})
		return json.Unmarshal(line, &j.history[len(j.history)-1])
	})
	if err = errors.Join(err, j.index.Refresh(), j.blobs.Refresh()); err != nil {
		return err
	}
	return j.loadPending()
}

// upgrade marks the store as one of this format, before anything is written in it.
func (j *Journal) upgrade() error {
	if !j.outdated {
		return nil
	}
	// Format 1's backup stays if it may be the only copy.
	if j.restoreOldBackup() == nil && j.root.Stat(".git/HEAD").Kind != tree.Absent {
		tree.RemoveAll(j.path("repository"))
	}
	err := atomicfile.Write(j.path("root"), []byte(j.config.Root), atomicfile.Options{})
	if err == nil {
		err = atomicfile.Write(j.path("version"), fmt.Appendln(nil, version), atomicfile.Options{Sync: true})
	}
	j.outdated = err != nil
	return j.failed(err)
}

// find returns the place of a change in the history, or -1.
func (j *Journal) find(id string) int {
	return slices.IndexFunc(j.history, func(h summary) bool { return h.ID == id })
}

// read returns a stored record. It needs no lock. One that is missing or damaged gives errNoRecord.
func (j *Journal) read(subdir, id string) (*record, error) {
	data, err := os.ReadFile(j.path(subdir, id+".json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r := new(record)
	if json.Unmarshal(data, r) != nil || r.ID != id {
		return nil, fmt.Errorf("change %s: %w", id, errNoRecord)
	}
	for i := range r.Edits {
		r.Edits[i].At = cmp.Or(r.Edits[i].At, r.Time.UnixNano()) // format 1 has none
	}
	return r, nil
}

// eachChange visits the changes that are kept, newest first, for as long as visit returns true.
func (j *Journal) eachChange(visit func(summary, *record) bool) error {
	for _, h := range slices.Backward(j.history) {
		if r, err := j.read("changes", h.ID); err == nil && !visit(h, r) {
			break
		} else if err != nil && !errors.Is(err, errNoRecord) {
			return j.failed(err)
		}
	}
	return nil
}

// create stores a record that nothing refers to yet, and returns its size.
func (j *Journal) create(subdir string, r *record) (int64, error) {
	data, _ := json.Marshal(r) // each of its types can be
	return int64(len(data)), j.failed(os.WriteFile(j.path(subdir, r.ID+".json"), data, 0o600))
}

// update replaces a pending record in one step.
func (j *Journal) update(r *record) error {
	data, _ := json.Marshal(r)
	return j.failed(atomicfile.Write(j.path("pending", r.ID+".json"), data, atomicfile.Options{}))
}
