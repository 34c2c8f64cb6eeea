package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// place opens the mirror of the workspace file name for appending. Where that
// path is not the mirror's to use, it uses the same path under displacedDir.
func (s *store) place(name string) (*os.File, error) {
	if top, _, _ := strings.Cut(name, "/"); !strings.EqualFold(top, ownDir) {
		if file, err := s.placeAt(name); !errors.Is(err, errNameTaken) {
			return file, err
		}
	}
	return s.placeAt(displacedDir + "/" + name)
}

func (s *store) placeAt(name string) (*os.File, error) {
	if err := s.makeParents(name); err != nil {
		return nil, err
	}
	info, err := s.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case info.IsDir() && s.ledger.owns[name+"/"]:
		err = s.moveDirAside(name)
	case !info.Mode().IsRegular() || !s.ledger.owns[name]:
		err = fmt.Errorf("%s %w", name, errNameTaken)
	case info.Size() > s.maxSize/4: // so that its older part can be dropped alone
		err = s.moveAside(name, newOldDir())
	default:
		return s.openFile(name, os.O_RDWR|os.O_APPEND)
	}
	if err != nil {
		return nil, err
	}
	if err := s.claim(name); err != nil {
		return nil, err
	}
	file, err := s.openFile(name, os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL)
	if err != nil {
		_ = s.release(name)
	}
	return file, err
}

// makeParents makes each name above name a real directory.
func (s *store) makeParents(name string) error {
	for i, c := range name {
		if c != '/' {
			continue
		}
		parent := name[:i]
		info, err := s.root.Lstat(parent)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = nil
		case err != nil:
		case info.IsDir():
			continue
		case info.Mode().IsRegular() && s.ledger.owns[parent]:
			err = s.moveAside(parent, newOldDir())
		default:
			err = fmt.Errorf("%s %w", parent, errNameTaken)
		}
		if err != nil {
			return err
		}
		if err := s.claim(parent + "/"); err != nil {
			return err
		}
		if err := s.root.Mkdir(parent, 0o700); err != nil {
			return err
		}
	}
	return nil
}

func newOldDir() string {
	return oldDir + "/" + time.Now().UTC().Format("20060102T150405.000000000Z")
}

// moveAside moves one of the mirror's files to the same path under dir.
func (s *store) moveAside(name, dir string) error {
	to := dir + "/" + name
	if err := s.makeParents(to); err != nil {
		return err
	}
	if _, err := s.root.Lstat(to); err == nil { // a coarse clock gave the same directory twice
		return s.moveAside(name, dir+"+")
	}
	if err := s.claim(to); err != nil {
		return err
	}
	if err := s.root.Rename(name, to); err != nil {
		return err
	}
	return s.release(name)
}

// moveDirAside frees a directory's name by moving the mirror's files out of it.
func (s *store) moveDirAside(parent string) error {
	dir := newOldDir()
	for _, name := range s.ownedUnder(parent + "/") {
		info, ok := s.statOwned(name)
		switch {
		case !ok:
		case !info.IsDir():
			if err := s.moveAside(name, dir); err != nil {
				return err
			}
		case s.root.Remove(strings.TrimSuffix(name, "/")) != nil:
			return fmt.Errorf("something in %s %w", name, errNameTaken)
		default:
			if err := s.release(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// ownedUnder lists the ledger's names that start with prefix, each directory after
// its contents.
func (s *store) ownedUnder(prefix string) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(s.ledger.owns)), func(name string) bool {
		return !strings.HasPrefix(name, prefix)
	})
	slices.Sort(names)
	slices.Reverse(names)
	return names
}

// statOwned reports whether a name in the ledger is still the kind of thing that
// the mirror created, with no link on the way to it.
func (s *store) statOwned(name string) (fs.FileInfo, bool) {
	name, isDir := strings.CutSuffix(name, "/")
	for i, c := range name {
		if c != '/' {
			continue
		}
		if info, err := s.root.Lstat(name[:i]); err != nil || !info.IsDir() {
			return nil, false
		}
	}
	info, err := s.root.Lstat(name)
	return info, err == nil && (isDir && info.IsDir() || !isDir && info.Mode().IsRegular())
}
