// Package mirror keeps an append-only copy of what is written to a workspace's
// files, each at its workspace-relative path.
//
// The directory may lie inside the workspace and may hold other files. The mirror
// follows no link in it, and alters only what its ledger says it created.
//
// # Format 1
//
// An overwrite starts with the first of these lines, and a write that was cut ends
// with the second. A newline is added before either if the content lacks one.
//
//	--- sinkguard:overwrite ts=RFC3339 record_id=ID ---
//	--- sinkguard:cut record_id=ID kept=BYTES size=BYTES ---
//
// Directories have mode 0700 and files 0600. The mirror's own data is in .sinkguard-mirror:
//
//   - old/TIME/PATH: a file whose name became a directory, whose directory became a
//     file, or that outgrew a quarter of the mirror.
//   - displaced/PATH: a file whose place is taken, or whose path starts with .sinkguard-mirror.
//   - state: "sinkguard-mirror VERSION GENERATION BYTES". The generation changes when
//     the ledger is rewritten, and the bytes are an estimate.
//   - ledger: +"PATH" for each path created and -"PATH" for each given up, one a line,
//     quoted as in Go. A directory's path ends in a slash.
//   - lock: held briefly for each write, so that processes can share the mirror.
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
	e := &Entry{
		mirror: m, recordID: recordID, began: time.Now(), limit: min(writeCap, m.maxSize/2), uncounted: -precharge,
	}
	err := m.update(func(s *store) (err error) {
		if err := s.probe(); err != nil {
			return err
		}
		if e.file, err = s.place(name); err != nil {
			return err
		}
		s.used += precharge
		s.writing = e.file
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
		s.writing = file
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

// errNameTaken means that something the mirror did not create has a name it needs.
var errNameTaken = errors.New("is in the way, and is not the mirror's own")
