package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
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

// A store is the mirror's directory, open and locked for one update.
type store struct {
	ledger  *ledger
	maxSize int64

	root  *os.Root
	lock  *flock.Flock
	state *os.File

	generation uint64   // changes when the ledger is rewritten
	used       int64    // an estimate, which prune corrects
	recount    bool     // used is unknown
	writing    *os.File // is being written, so prune leaves it
}

func (s *store) open(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return errors.New("it is a link; set shell.mirror_dir to the directory itself")
	}
	if s.root, err = os.OpenRoot(dir); err != nil {
		return err
	}
	if err := s.root.Mkdir(ownDir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := s.root.Lstat(ownDir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s %w", ownDir, errNameTaken)
	}
	if err := s.acquire(dir); err != nil {
		return err
	}
	if s.state, err = s.openFile(stateName, os.O_RDWR|os.O_CREATE); err != nil {
		return err
	}
	if err := s.load(); err != nil {
		return err
	}
	return s.readLedger()
}

func (s *store) acquire(dir string) error {
	// The lock is taken by path, so the file is first made and checked within the root.
	file, err := s.openFile(lockName, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	_ = file.Close()
	s.lock = flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDWR|syscall.O_NONBLOCK))
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if _, err = s.lock.TryLockContext(ctx, time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another process has held %s for %s", lockName, lockWait)
	}
	return err
}

func (s *store) close() {
	if s.state != nil {
		_ = s.state.Close()
	}
	if s.lock != nil {
		_ = s.lock.Unlock()
	}
	if s.root != nil {
		_ = s.root.Close()
	}
}

// openFile opens name only if it is a regular file, or is created as one.
func (s *store) openFile(name string, flag int) (*os.File, error) {
	if info, err := s.root.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s %w", name, errNameTaken)
	}
	return s.root.OpenFile(name, flag|syscall.O_NONBLOCK, 0o600)
}

// load reads the state file. One that is new or damaged is made afresh.
func (s *store) load() error {
	var line [128]byte
	n, err := s.state.ReadAt(line[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var found int
	fields, err := fmt.Sscanf(string(line[:n]), "sinkguard-mirror %d %x %d\n", &found, &s.generation, &s.used)
	if fields > 0 && found != version {
		return fmt.Errorf("its format is version %d, and this sinkguard reads version %d; upgrade sinkguard",
			found, version)
	}
	if err != nil {
		s.generation, s.recount = rand.Uint64(), true
	}
	return nil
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
