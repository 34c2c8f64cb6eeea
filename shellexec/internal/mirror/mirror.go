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
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	version = 1

	ownDir       = ".sinkguard-mirror"
	lockName     = ownDir + "/lock"
	stateName    = ownDir + "/state"
	ledgerName   = ownDir + "/ledger"
	oldDir       = ownDir + "/old"
	displacedDir = ownDir + "/displaced"

	// blockSize is counted for each file and directory beside its content.
	blockSize = 4096
	lockWait  = 10 * time.Second
)

// errNameTaken means that something the mirror did not create has a name it needs.
var errNameTaken = errors.New("is in the way, and is not the mirror's own")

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
		maxSize = 512 << 20
	}
	return &Mirror{dir: filepath.Clean(dir), maxSize: maxSize}
}

// A store is the mirror's directory, open and locked for one update.
type store struct {
	*Mirror
	root       *os.Root
	state, log *os.File // log is the ledger's

	generation uint64   // changes when the ledger is rewritten
	used       int64    // an estimate, which prune corrects
	writing    *os.File // is being written, so prune leaves it
}

// update runs change under the mirror's lock, then enforces the size limit.
func (m *Mirror) update(change func(*store) error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() { err = m.failed(err) }()
	s := &store{Mirror: m}
	if s.root, err = m.openRoot(); err != nil {
		return err
	}
	defer func() { _ = s.root.Close() }()
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer func() { _ = errors.Join(s.state.Close(), s.log.Close(), lock.Unlock()) }()
	counted, err := s.load()
	if err != nil {
		return err
	}
	if err = change(s); err == nil && (!counted || s.used > m.maxSize) {
		err = s.prune()
	}
	return cmp.Or(err, s.save())
}

func (m *Mirror) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write the mirror in %s: %w", m.dir, err)
}

func (m *Mirror) openRoot() (*os.Root, error) {
	if info, err := os.Lstat(m.dir); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, errors.New("it is a link; set shell.mirror_dir to the directory itself")
	}
	own := filepath.Join(m.dir, ownDir)
	if info, err := os.Lstat(own); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s %w", ownDir, errNameTaken)
	}
	if err := os.MkdirAll(own, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(m.dir)
}

func (s *store) lock() (*flock.Flock, error) {
	// The lock is taken by path, so the file is first made and checked within the root.
	file, err := s.openFile(lockName, os.O_CREATE)
	if err != nil {
		return nil, err
	}
	_ = file.Close()
	lock := flock.New(filepath.Join(s.dir, lockName), flock.SetFlag(os.O_RDWR|syscall.O_NONBLOCK))
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if _, err = lock.TryLockContext(ctx, time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another process has held %s for %s", lockName, lockWait)
	}
	return lock, err
}

// openFile opens name to read and write, only if it is a regular file or is created as one.
func (s *store) openFile(name string, flag int) (*os.File, error) {
	if info, err := os.Lstat(filepath.Join(s.dir, name)); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s %w", name, errNameTaken)
	}
	return s.root.OpenFile(name, flag|os.O_RDWR|syscall.O_NONBLOCK, 0o600)
}

// load reads the state and the ledger. A state that is new or damaged is made afresh, and has no count.
func (s *store) load() (counted bool, err error) {
	if s.state, err = s.openFile(stateName, os.O_CREATE); err != nil {
		return false, err
	}
	var line [128]byte
	var found int
	n, _ := s.state.Read(line[:]) // one that cannot be read counts as damaged
	fields, damage := fmt.Sscanf(string(line[:n]), "sinkguard-mirror %d %x %d\n", &found, &s.generation, &s.used)
	if fields > 0 && found != version {
		return false, fmt.Errorf("its format is version %d, and this sinkguard reads version %d; upgrade sinkguard",
			found, version)
	} else if damage != nil {
		s.generation = rand.Uint64()
	}
	return damage == nil, s.readLedger()
}

// stateLine has a fixed length, so that it can be rewritten on a full disk.
func (s *store) stateLine() []byte {
	return fmt.Appendf(nil, "sinkguard-mirror %d %016x %019d\n", version, s.generation, s.used)
}

func (s *store) save() error {
	_, err := s.state.WriteAt(s.stateLine(), 0)
	return err
}

// probe claims a block of the disk and gives it back. An append writes no
// separator, so nothing else would find a full disk before the real file changes.
func (s *store) probe() error {
	_, err := s.state.WriteAt([]byte{'\n'}, blockSize)
	return errors.Join(err, s.state.Truncate(int64(len(s.stateLine()))))
}
