package journal

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// With no listener, nothing tells of an object before it is removed. So once a call
// has run without one, the store keeps a hard link to each of git's objects.
const (
	backupDir = "backup/objects"
	// backupComplete exists while backupDir lacks no object of the index.
	backupComplete = "backup/complete"
)

var errBackupTooLarge = errors.New("its files cannot be linked from state_dir, " +
	"and copies would take over an eighth of shell.journal.max_size")

func (s *store) backupOf(path tree.Text) string {
	return s.path(backupDir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(path))))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// backUpObjects completes the backup. It copies what cannot be linked, within bounds.
func (s *store) backUpObjects() error {
	const block = 4 << 10 // the least that a copy takes
	if exists(s.path(backupComplete)) {
		return nil
	}
	if err := os.MkdirAll(s.path(backupDir), 0o700); err != nil {
		return err
	}
	var copies []savedFile
	room := s.config.MaxSize / 8
	for path, e := range s.index.Beneath("") {
		if e.Skip != tree.Object {
			continue
		}
		dest := s.backupOf(tree.Text(path))
		switch err := s.root.Link(path, dest); {
		case err == nil || errors.Is(err, fs.ErrNotExist):
			continue
		case !errors.Is(err, fs.ErrExist):
			copies = append(copies, savedFile{path, e})
		case tree.Root{Dir: dest}.Stat(".").Shared:
			continue
		}
		if room -= max(e.Size, block); room < 0 {
			return errBackupTooLarge
		}
	}
	for _, f := range copies {
		err := s.root.Copy(f.path, f.entry, s.backupOf(tree.Text(f.path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.WriteFile(s.path(backupComplete), nil, 0o600)
}

// moveBackups gives each call the objects that it removed.
func (s *store) moveBackups(shares map[*record][]edit) {
	for r, edits := range shares {
		for _, e := range edits {
			if removesObject(e.Delta) && exists(s.backupOf(e.Path)) {
				dest := s.path("files", r.ID, savedName(string(e.Path), e.Before))
				_ = os.MkdirAll(filepath.Dir(dest), 0o700)
				_ = os.Link(s.backupOf(e.Path), dest) // else the change lists the repository as unrestorable
			}
		}
	}
}

// updateBackups follows the objects that came and went, if there is a backup.
func (s *store) updateBackups(deltas []tree.Delta) {
	wanted := sync.OnceValue(func() bool { return exists(s.path(backupDir)) })
	for _, d := range deltas {
		if removesObject(d) && wanted() {
			_ = os.Remove(s.backupOf(d.Path))
		}
		if d.After.Skip == tree.Object && !d.After.SameContent(d.Before) && wanted() {
			if err := s.root.Link(string(d.Path), s.backupOf(d.Path)); err != nil && !errors.Is(err, fs.ErrExist) {
				_ = os.Remove(s.path(backupComplete))
			}
		}
	}
}
