// Package pending stores the questions that wait for "sinkguard approve", and the
// approvals that it gave, as files under state_dir.
//
// Any number of processes may share a store. Whatever is missing, unreadable or expired is not approved.
package pending

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/expiring"
)

const (
	waitTime    = time.Hour        // of a question, after its call was last sent
	useTime     = 15 * time.Minute // of an approval
	maxEntries  = 64               // of each kind
	version     = 1
	lockTimeout = 5 * time.Second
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

type files = expiring.Files[Entry]

// A Store is the approvals directory of one state_dir. Each kind of entry has its own
// limit, so a flood of questions cannot push out an approval.
type Store struct{ waiting, approved files }

// In returns the store in stateDir. Nothing is created until a question is added.
func In(stateDir string) Store {
	dir := filepath.Join(stateDir, "approvals")
	return Store{
		waiting:  files{Dir: dir, Suffix: ".waiting", Lifetime: waitTime, Max: maxEntries},
		approved: files{Dir: dir, Suffix: ".approved", Lifetime: useTime, Max: maxEntries},
	}
}

// Add stores q and returns its id, which stays the same for as long as key waits.
func (s Store) Add(key string, q approval.Question) (id string, err error) {
	unlock, err := s.lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	if entry, ok := s.get(s.approved, key); ok { // approved since the caller looked
		return entry.ID, nil
	}
	entry, ok := s.get(s.waiting, key)
	if !ok {
		entry = Entry{Version: version, ID: strings.ToLower(rand.Text()[:10]), Key: key, Question: q}
	}
	if err := put(s.waiting, &entry); err != nil {
		return "", err
	}
	return entry.ID, nil
}

// Approve approves the question with the given id. Approving it again before it
// is used changes nothing.
func (s Store) Approve(id string) (Entry, error) {
	unlock, err := s.lock()
	if err != nil {
		return Entry{}, err
	}
	defer unlock()
	entry, err := s.Find(id)
	if err != nil || entry.Approved {
		return entry, err
	}
	entry.Approved = true
	if err = put(s.approved, &entry); err == nil {
		s.waiting.Remove(entry.Key)
	}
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

// Take uses up the approval for key and returns its id. Of any number of callers, at most one gets it.
func (s Store) Take(key string) (id string, ok bool) {
	entry, ok := s.get(s.approved, key)
	return entry.ID, ok && s.approved.Remove(key)
}

// Withdraw forgets key, whose call has been answered in another way. What cannot be removed expires.
func (s Store) Withdraw(key string) {
	s.waiting.Remove(key)
	s.approved.Remove(key)
}

// List returns the entries that have not expired, the soonest to do so first.
func (s Store) List() (entries []Entry, err error) {
	for _, kind := range []files{s.waiting, s.approved} {
		keys, err := kind.Keys()
		if err != nil {
			return nil, err
		}
		for key := range keys {
			if entry, ok := s.get(kind, key); ok {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Expires.Compare(b.Expires) })
	return entries, nil
}

// lock keeps a key from getting two ids, and a question from being approved twice.
func (s Store) lock() (unlock func(), err error) {
	if err := os.MkdirAll(s.waiting.Dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(s.waiting.Dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil // closing the file releases it in any case
}

func (s Store) get(kind files, key string) (Entry, bool) {
	e, ok := kind.Get(key)
	isAsNamed := e.Key == key && e.Approved == (kind == s.approved)
	return e, ok && isAsNamed && e.Version == version && time.Now().Before(e.Expires)
}

func put(kind files, entry *Entry) error {
	defer kind.Prune(entry.Key)
	entry.Expires = time.Now().Add(kind.Lifetime)
	return kind.Put(entry.Key, *entry)
}
