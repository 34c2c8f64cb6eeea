package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// unusedCopies holds the copies that the last call made and did not need, since a
// database is opened for writing far more often than it is changed.
const unusedCopies = "backup/unused"

// A savedFile is a large file, a git object or a cache directory, with its state.
type savedFile struct {
	path  string
	entry tree.Entry
}

// savedName names a content that has no hash, whichever directory it is in.
func savedName(name string, e tree.Entry) string {
	if e.Skip == tree.Object {
		return fmt.Sprintf("%s-%x", shortHash(path.Base(path.Dir(name))+"/"+path.Base(name)), e.Size)
	}
	return fmt.Sprintf("%x-%x-%x", e.Inode, e.Size, e.Mtime)
}

// A saver keeps, in files/ID, what one change is about to destroy and the store has
// no copy of. It needs no lock.
type saver struct {
	journal *Journal
	dir     string
	room    int64
}

func (j *Journal) newSaver(id string) *saver {
	return &saver{j, j.path("files", id), j.config.MaxSize - j.config.MaxSize/8 - j.treeSize}
}

// save keeps a file by hard link. It makes a copy if the file may yet change in
// place, or lies on another file system.
func (v *saver) save(f savedFile, inPlace bool) error {
	root, name := v.journal.root, savedName(f.path, f.entry)
	dest, now := filepath.Join(v.dir, name), root.Stat(f.path)
	had := tree.Stat(dest)
	switch {
	case had.Kind != tree.Absent && (had.Inode != now.Inode || !inPlace):
		return nil
	case !now.Holds(f.entry):
		return fs.ErrNotExist
	case had.Kind == tree.Absent:
		size := now.Size
		if now.Kind == tree.Dir {
			size = diskUsage(root.Abs(f.path))
		}
		if size > v.room {
			return errors.New("it does not fit in shell.journal.max_size")
		}
		v.room -= size
	}
	if err := os.MkdirAll(v.dir, 0o700); err != nil {
		return err
	}
	if now.Kind == tree.Dir {
		return root.MoveOut(f.path, dest)
	}
	if f.entry.Skip != tree.Object {
		if os.Rename(v.journal.path(unusedCopies, name), dest) == nil {
			return nil
		}
		inPlace = inPlace || now.Shared || v.journal.openForWriting(f.path)
	}
	if !inPlace && root.Link(f.path, dest) == nil {
		return nil
	}
	return root.Copy(f.path, now, dest)
}

// lacksCopy reports whether the content of e would be lost with the file.
func (j *Journal) lacksCopy(e tree.Entry) bool {
	return e.Kind == tree.File && (e.Skip != tree.Kept || j.blobs.Cost(e.Hash) == 0) ||
		e.Kind == tree.Dir && e.Skip != tree.Kept
}

// attachSaved notes in r which former states are saved, removes the saved files that
// it does not need, and returns the size of the others.
func (j *Journal) attachSaved(r *record) (size int64) {
	dir := tree.Root{Dir: j.path("files", r.ID)}
	files, _ := os.ReadDir(dir.Dir)
	if len(files) == 0 {
		return 0
	}
	used := map[string]bool{}
	for i := range r.Edits {
		e := &r.Edits[i].Before
		if !j.lacksCopy(*e) {
			continue
		}
		name := savedName(string(r.Edits[i].Path), *e)
		saved := dir.Stat(name)
		if !saved.Holds(*e) {
			continue
		}
		if saved.Shared && e.Skip != tree.Object { // it lives on under another name, and may be changed there
			_ = dir.Copy(name, saved, dir.Abs(name)) // an undo checks the link before it relies on it
		}
		if e.Saved = r.ID + "/" + name; !used[name] {
			used[name], size = true, size+diskUsage(dir.Abs(name))
		}
	}
	tree.RemoveAll(j.path(unusedCopies))
	for _, f := range files {
		if used[f.Name()] {
			continue
		}
		e := dir.Stat(f.Name())
		if !e.Shared && e.Size > j.config.MaxFileSize && os.MkdirAll(j.path(unusedCopies), 0o700) == nil {
			_ = os.Rename(dir.Abs(f.Name()), j.path(unusedCopies, f.Name()))
		}
		tree.RemoveAll(dir.Abs(f.Name()))
	}
	return size
}

// diskUsage returns the size of the files at or beneath an absolute path.
func diskUsage(path string) (size int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}
