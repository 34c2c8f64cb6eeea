package mirror

import (
	"io/fs"
	"os"
	"path"
	"slices"
)

// prune measures the mirror, and drops the files written longest ago until a
// quarter of its room is free. That margin makes pruning rare.
func (s *store) prune() error {
	type ownedFile struct {
		name string
		fs.FileInfo
	}
	var files []ownedFile
	s.used = 0
	for name := range s.ledger.owns {
		info, ok := s.statOwned(name)
		if !ok {
			delete(s.ledger.owns, name)
			continue
		}
		s.used += blockSize
		if !info.IsDir() {
			s.used += info.Size()
			files = append(files, ownedFile{name, info})
		}
	}
	slices.SortFunc(files, func(a, b ownedFile) int { return a.ModTime().Compare(b.ModTime()) })

	current, _ := s.writing.Stat()
	for _, file := range files {
		if s.used <= s.maxSize-s.maxSize/4 {
			break
		}
		if os.SameFile(file.FileInfo, current) || s.root.Remove(file.name) != nil {
			continue
		}
		delete(s.ledger.owns, file.name)
		s.used -= blockSize + file.Size()
		// Remove fails on a directory that still holds something.
		for dir := path.Dir(file.name); s.ledger.owns[dir+"/"] && s.root.Remove(dir) == nil; dir = path.Dir(dir) {
			delete(s.ledger.owns, dir+"/")
			s.used -= blockSize
		}
	}
	return s.rewriteLedger()
}
