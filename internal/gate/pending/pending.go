// Package pending stores the questions that wait for "sinkguard approve", and the
// approvals that it gave, as files under state_dir.
//
// Any number of processes may share a store. Each change takes a lock for its
// own length only. Whatever is missing, unreadable or expired is not approved.
package pending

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
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/atomicfile"
)

const (
	// WaitTime is how long a question waits after the call was last sent.
	WaitTime = time.Hour
	// UseTime is how long an approval waits for its call.
	UseTime = 15 * time.Minute
	// Max is the most questions that wait, and also the most unused approvals.
	// One more pushes out the oldest of its kind.
	Max = 64

	version     = 1
	lockTimeout = 5 * time.Second

	// A file is named for its entry's key, and one of these.
	waiting  = ".waiting"
	approved = ".approved"
)

// ErrUnknown is returned for an id that does not wait.
var ErrUnknown = errors.New("no such approval waits")

// An Entry is one question in the store.
type Entry struct {
	Version int `json:"version"`
	// ID is what the user types. It is random, so no other call can be made to have it.
	ID string `json:"id"`
	// Key identifies the call. It must be usable as a file name.
	Key      string            `json:"key"`
	Question approval.Question `json:"question"`
	Approved bool              `json:"approved"`
	Expires  time.Time         `json:"expires"`
}

// A Store is the approvals directory of one state_dir.
type Store struct{ dir string }

// In returns the store in stateDir. Nothing is created until a question is added.
func In(stateDir string) Store { return Store{filepath.Join(stateDir, "approvals")} }

// Add stores q and returns its id, which stays the same for as long as key waits.
func (s Store) Add(key string, q approval.Question) (id string, err error) {
	err = s.locked(func() error {
		entry, ok := s.read(key + approved) // approved since the caller looked
		if ok {
			id = entry.ID
			return nil
		}
		if entry, ok = s.read(key + waiting); !ok {
			entry = Entry{Version: version, ID: strings.ToLower(rand.Text()[:10]), Key: key, Question: q}
		}
		id, entry.Expires = entry.ID, time.Now().Add(WaitTime)
		return s.write(entry, waiting)
	})
	if err != nil {
		return "", err
	}
	return id, nil
}

// Approve approves the question with the given id. Approving it again before it
// is used changes nothing.
func (s Store) Approve(id string) (entry Entry, err error) {
	if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return entry, ErrUnknown
	}
	err = s.locked(func() error {
		if entry, err = s.Find(id); err != nil || entry.Approved {
			return err
		}
		entry.Approved, entry.Expires = true, time.Now().Add(UseTime)
		if err := s.write(entry, approved); err != nil {
			return err
		}
		return s.remove(entry.Key + waiting)
	})
	return entry, err
}

// Find returns the entry with the given id.
func (s Store) Find(id string) (Entry, error) {
	entries, err := s.List()
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return entries[i], nil
	}
	return Entry{}, cmp.Or(err, ErrUnknown)
}

// Take uses up the approval for key and returns its id. Of any number of
// callers, at most one gets it.
func (s Store) Take(key string) (id string, ok bool) {
	if !s.has(key + approved) {
		return "", false
	}
	err := s.locked(func() error {
		var entry Entry
		entry, ok = s.read(key + approved)
		id = entry.ID
		return s.remove(key + approved)
	})
	if err != nil || !ok {
		return "", false
	}
	return id, true
}

// Withdraw forgets key, whose call has been answered in another way.
func (s Store) Withdraw(key string) error {
	if !s.has(key+waiting) && !s.has(key+approved) {
		return nil
	}
	return s.locked(func() error { return errors.Join(s.remove(key+waiting), s.remove(key+approved)) })
}

// List returns the entries that have not expired, the soonest to do so first.
func (s Store) List() ([]Entry, error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []Entry
	for _, file := range files {
		if kind := filepath.Ext(file.Name()); kind != waiting && kind != approved {
			continue
		}
		if entry, ok := s.read(file.Name()); ok {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Expires.Compare(b.Expires) })
	return entries, nil
}

func (s Store) locked(change func() error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Unlock() }() // closing the file releases it in any case
	return change()
}

func (s Store) has(name string) bool {
	info, err := os.Lstat(filepath.Join(s.dir, name))
	return err == nil && info.Mode().IsRegular()
}

func (s Store) read(name string) (entry Entry, ok bool) {
	if !s.has(name) {
		return entry, false
	}
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil || json.Unmarshal(data, &entry) != nil {
		return Entry{}, false
	}
	want := entry.Key + waiting
	if entry.Approved {
		want = entry.Key + approved
	}
	return entry, entry.Version == version && name == want && time.Now().Before(entry.Expires)
}

// write needs the lock.
func (s Store) write(entry Entry, kind string) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if err := s.evict(entry.Key, kind); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.dir, entry.Key+kind), data, atomicfile.Options{})
}

// evict removes the files that are long expired, and the oldest of a kind
// that is full. So a flood of questions cannot push out an approval.
func (s Store) evict(key, kind string) error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var sameKind []fs.FileInfo
	for _, file := range files {
		info, statErr := file.Info()
		switch ext := filepath.Ext(file.Name()); {
		case statErr != nil || ext != waiting && ext != approved:
		case time.Since(info.ModTime()) > WaitTime:
			err = errors.Join(err, s.remove(file.Name()))
		case ext == kind && file.Name() != key+kind:
			sameKind = append(sameKind, info)
		}
	}
	slices.SortFunc(sameKind, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range sameKind[:max(0, len(sameKind)+1-Max)] {
		err = errors.Join(err, s.remove(info.Name()))
	}
	return err
}

func (s Store) remove(name string) error {
	if err := os.Remove(filepath.Join(s.dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
