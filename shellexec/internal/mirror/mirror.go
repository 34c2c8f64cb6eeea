// Package mirror keeps an append-only copy of what is written to a workspace's
// files, each at its workspace-relative path. docs/undo.md gives the format.
//
// The folder may lie inside the workspace and may hold other files. The mirror
// follows no link in it, and alters only what its ledger says it created.
package mirror

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	// defaultMaxSize bounds a mirror for which [New] is given no size.
	defaultMaxSize = 512 << 20
	// writeCap is how much of one write is kept, or half of the mirror's size
	// if that is less.
	writeCap = 16 << 20
)

// A Mirror is safe for concurrent use, also by several processes. It holds no
// file or lock between calls.
type Mirror struct {
	dir     string
	maxSize int64

	mu     sync.Mutex
	ledger ledger
}

// New returns the mirror in dir, which the first write creates. Past maxSize
// bytes, the files written longest ago are dropped; 0 means 512 MiB.
func New(dir string, maxSize int64) *Mirror {
	if maxSize <= 0 {
		maxSize = defaultMaxSize
	}
	return &Mirror{dir: filepath.Clean(dir), maxSize: maxSize}
}

// Begin starts the record of one write to the file at rel, a path within the
// workspace. Call it before touching the real file: it fails unless the mirror
// can take more bytes. For an overwrite it adds the separator line.
func (m *Mirror) Begin(rel string, overwrite bool, recordID string) (*Entry, error) {
	name := path.Clean(filepath.ToSlash(rel))
	if !filepath.IsLocal(rel) || name == "." {
		return nil, fmt.Errorf("mirror: %q is not a file within the workspace", rel)
	}
	if strings.ContainsAny(recordID, " \r\n") {
		return nil, fmt.Errorf("mirror: record ID %q is not one word", recordID)
	}
	e := &Entry{mirror: m, recordID: recordID, began: time.Now(), limit: min(writeCap, m.maxSize/2), unpaid: -deposit}
	err := m.update(func(s *store) (err error) {
		if err := s.probe(); err != nil {
			return err
		}
		if e.file, err = s.place(name); err != nil {
			return err
		}
		s.used += deposit
		s.spare = e.file
		if !overwrite {
			return nil
		}
		return e.mark(fmt.Sprintf("overwrite ts=%s record_id=%s", time.Now().UTC().Format(time.RFC3339), recordID))
	})
	if err != nil {
		if e.file != nil {
			_ = e.file.Close()
		}
		return nil, err
	}
	return e, nil
}

// charge counts n bytes that were appended to file.
func (m *Mirror) charge(file *os.File, n int64) error {
	return m.update(func(s *store) error {
		s.used += n
		s.spare = file
		return nil
	})
}

// update runs change under the mirror's lock, then enforces the size limit.
func (m *Mirror) update(change func(*store) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &store{ledger: &m.ledger, maxSize: m.maxSize}
	defer s.close()
	if err := s.open(m.dir); err != nil {
		return m.failed(err)
	}
	err := change(s)
	if err == nil && (s.recount || s.used > m.maxSize) {
		err = s.prune()
	}
	if saveErr := s.save(); err == nil {
		err = saveErr
	}
	return m.failed(err)
}

func (m *Mirror) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write the mirror in %s: %w", m.dir, err)
}

// errTaken means that something the mirror did not create has a name it needs.
var errTaken = errors.New("is in the way, and is not the mirror's own")
