package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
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

func (s *store) placeAt(name string) (file *os.File, err error) {
	if err := s.makeDir(path.Dir(name)); err != nil {
		return nil, err
	}
	// A large file is moved aside so that its older part can be dropped alone.
	if info, ok := s.statOwned(name); ok && s.ledger.owns[name] && info.Size() <= s.maxSize/4 {
		return s.openFile(name, os.O_APPEND)
	}
	if err := s.free(name); err != nil {
		return nil, err
	}
	err = s.create(name, func() (err error) {
		file, err = s.openFile(name, os.O_APPEND|os.O_CREATE|os.O_EXCL)
		return err
	})
	return file, err
}

// makeDir makes dir and each name above it a real directory.
func (s *store) makeDir(dir string) error {
	if dir == "." {
		return nil
	}
	if err := s.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	if info, err := s.root.Lstat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := s.free(dir); err != nil {
		return err
	}
	return s.create(dir+"/", func() error { return s.root.Mkdir(dir, 0o700) })
}

// free makes a name available, by moving the mirror's files at or beneath it into oldDir.
func (s *store) free(name string) error {
	if _, err := s.root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	old := oldDir + "/" + time.Now().UTC().Format("20060102T150405.000000000Z")
	for _, taken := s.statOwned(old + "/"); taken; _, taken = s.statOwned(old + "/") {
		old += "+" // a coarse clock gave the same directory twice
	}
	owned := []string{name}
	if s.ledger.owns[name+"/"] {
		owned = slices.Sorted(maps.Keys(s.ledger.owns))
	}
	for _, from := range slices.Backward(owned) { // each directory comes after its contents
		if !s.ledger.owns[from] || !strings.HasPrefix(from+"/", name+"/") {
			continue
		}
		if err := s.moveAside(from, old+"/"+from); err != nil {
			return err
		}
	}
	_, err := s.root.Lstat(name)
	if err == nil {
		return fmt.Errorf("%s %w", name, errNameTaken)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// moveAside moves one of the mirror's files, or removes one of its directories if that is empty.
func (s *store) moveAside(from, to string) (err error) {
	switch info, ok := s.statOwned(from); {
	case !ok, info.IsDir() && s.root.Remove(path.Clean(from)) != nil:
		return nil
	case !info.IsDir():
		if err = s.makeDir(path.Dir(to)); err == nil {
			err = s.create(to, func() error { return s.root.Rename(from, to) })
		}
	}
	if err != nil {
		return err
	}
	return s.note("-", from)
}

// statOwned reports whether a name as in the ledger is still the kind of thing that
// the mirror created, with no link on the way to it.
func (s *store) statOwned(name string) (fs.FileInfo, bool) {
	name, isDir := strings.CutSuffix(name, "/")
	if dir := path.Dir(name); dir != "." && dir != name {
		if _, ok := s.statOwned(dir + "/"); !ok {
			return nil, false
		}
	}
	info, err := s.root.Lstat(name)
	return info, err == nil && (isDir && info.IsDir() || !isDir && info.Mode().IsRegular())
}

// prune measures the mirror, and drops the files written longest ago until a
// quarter of its room is free. That margin makes pruning rare.
func (s *store) prune() error {
	files := map[string]fs.FileInfo{}
	s.used = 0
	for name := range s.ledger.owns {
		switch info, ok := s.statOwned(name); {
		case !ok:
			delete(s.ledger.owns, name)
		case info.IsDir():
			s.used += blockSize
		default:
			s.used, files[name] = s.used+blockSize+info.Size(), info
		}
	}
	current, _ := s.writing.Stat()
	byAge := func(a, b string) int { return files[a].ModTime().Compare(files[b].ModTime()) }
	for _, name := range slices.SortedFunc(maps.Keys(files), byAge) {
		if s.used <= s.maxSize-s.maxSize/4 || os.SameFile(files[name], current) || s.root.Remove(name) != nil {
			continue
		}
		delete(s.ledger.owns, name)
		s.used -= blockSize + files[name].Size()
		// Remove fails on a directory that still holds something.
		for dir := path.Dir(name); s.ledger.owns[dir+"/"] && s.root.Remove(dir) == nil; dir = path.Dir(dir) {
			delete(s.ledger.owns, dir+"/")
			s.used -= blockSize
		}
	}
	return s.rewriteLedger()
}
