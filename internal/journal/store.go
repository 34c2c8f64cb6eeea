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
)

const (
	// reserveSize is set aside before a call, so that one which fills the disk
	// can still be recorded.
	reserveSize = 256 << 10
)

// A store is the journal's directory, as known to the holder of its lock.
type store struct {
	*Journal
	index      *tree.Index
	blobs      *blobs.Store
	historyLog appendlog.File
	history    []summary // oldest first
	pending    []*record
	diskFull   bool         // the disk is full: store no content that can wait
	unsaved    []tree.Delta // applied to the index in memory only
	outdated   bool         // the version file is missing or has an earlier number
	treeSize   int64        // the bytes of the workspace's copy, at the last full scan
}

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

func (j *Journal) exists() bool {
	_, err := os.Stat(j.path("version"))
	return !errors.Is(err, fs.ErrNotExist)
}

// failed wraps an error of the store's own files.
func (j *Journal) failed(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return &storeError{Dir: j.dir, Err: err}
}

// locked runs work with the store locked and up to date.
func (j *Journal) locked(ctx context.Context, work func(*store) error) error {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return j.lockedInTurn(ctx, work)
}

// lockedInTurn is locked for a caller that holds the turn.
func (j *Journal) lockedInTurn(ctx context.Context, work func(*store) error) error {
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return j.failed(err)
	}
	lock := flock.New(j.path("lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return j.failed(err)
	}
	defer func() { _ = lock.Unlock() }()

	if j.store == nil {
		j.store = &store{
			Journal: j, index: tree.NewIndex(j.path("index")), blobs: blobs.New(j.path("objects")),
			historyLog: appendlog.File{Path: j.path("history")},
		}
	}
	s := j.store
	if err := s.refresh(); err != nil {
		j.store = nil
		return j.failed(err)
	}
	err := work(s)
	if errors.As(err, new(*storeError)) || err != nil && ctx.Err() != nil {
		s.forget()
	}
	return err
}

// forget drops what is in memory, which may be ahead of the disk.
func (s *store) forget() {
	s.blobs.Close()
	s.store = nil
}

// lockedWithReserve is locked for work that must succeed on a full disk too. It may run work twice.
func (j *Journal) lockedWithReserve(work func(*store) error) error {
	err := j.locked(context.Background(), work)
	if !diskFull(err) {
		return err
	}
	return j.locked(context.Background(), func(s *store) error {
		_ = os.Remove(j.path("reserve"))
		s.diskFull = true
		return work(s)
	})
}

func (s *store) reserve() error {
	if _, err := os.Stat(s.path("reserve")); err == nil {
		return nil
	}
	filler := make([]byte, reserveSize)
	_, _ = rand.Read(filler) // zeros take no space on a disk that compresses
	return s.failed(atomicfile.Write(s.path("reserve"), filler, atomicfile.Options{}))
}

func (s *store) refresh() error {
	s.diskFull = false
	if err := s.checkVersion(); err != nil {
		return err
	}
	if err := errors.Join(s.index.Refresh(), s.blobs.Refresh()); err != nil {
		return err
	}
	err := s.historyLog.Follow(func() { s.history = nil }, func(line []byte) error {
		s.history = append(s.history, summary{})
		return json.Unmarshal(line, &s.history[len(s.history)-1])
	})
	if err != nil {
		return err
	}
	return s.loadPending()
}

func (s *store) checkVersion() error {
	text, err := os.ReadFile(s.path("version"))
	found, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	switch s.outdated = found < version; {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case found < 1:
		return errors.New("its version file is damaged; remove the directory to start a new journal")
	case found > version:
		return fmt.Errorf("it has format version %d and this sinkguard reads version %d; upgrade sinkguard", found,
			version)
	}
	return nil
}

func (s *store) find(id string) int {
	return slices.IndexFunc(s.history, func(h summary) bool { return h.ID == id })
}

var errDamaged = errors.New("its record is damaged")

func (j *Journal) read(subdir, id string) (*record, error) {
	data, err := os.ReadFile(j.path(subdir, id+".json"))
	if err != nil {
		return nil, err
	}
	r := new(record)
	if json.Unmarshal(data, r) != nil || r.ID != id {
		return nil, fmt.Errorf("change %s: %w", id, errDamaged)
	}
	for i := range r.Edits {
		r.Edits[i].At = cmp.Or(r.Edits[i].At, r.Time.UnixNano()) // format 1 has none
	}
	return r, nil
}

func (s *store) write(subdir string, r *record) (int64, error) {
	data, err := json.Marshal(r)
	if err == nil {
		err = atomicfile.Write(s.path(subdir, r.ID+".json"), data, atomicfile.Options{})
	}
	return int64(len(data)), s.failed(err)
}
