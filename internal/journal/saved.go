package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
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
	tried   map[string]bool // by savedName
}

func (j *Journal) newSaver(id string) *saver {
	return &saver{j, j.path("files", id), j.config.MaxSize - j.config.MaxSize/8 - j.treeSize, map[string]bool{}}
}

// save keeps a file by hard link. It makes a copy if the file may yet change in
// place, or lies on another file system.
func (v *saver) save(f savedFile, inPlace bool) error {
	root, name := v.journal.root, savedName(f.path, f.entry)
	dest, now := filepath.Join(v.dir, name), root.Stat(f.path)
	had := tree.Stat(dest)
	// Every write comes here first, so before the first of them only the time can have been set.
	retimed := !v.tried[name] && !now.Holds(f.entry) && now.Inode == f.entry.Inode && now.Size == f.entry.Size
	v.tried[name] = true
	switch {
	case had.Kind != tree.Absent && (had.Inode != now.Inode || !inPlace):
		return nil
	case !now.Holds(f.entry) && !retimed:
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
	if !inPlace && !retimed && root.Link(f.path, dest) == nil {
		return nil
	}
	if err := root.Copy(f.path, now, dest); err != nil {
		return err
	}
	return os.Chtimes(dest, time.Time{}, time.Unix(0, f.entry.Mtime))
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

// With no listener, nothing tells of a file before it is removed. So once a call has run
// without one, the store keeps a hard link to each of git's objects. Large files are held
// open through such a call instead: a link would show, and gzip for one refuses such a file.
const (
	backupDir = "backup/objects"
	// backupComplete exists while backupDir lacks no object of the index.
	backupComplete = "backup/complete"
)

func (j *Journal) backupOf(path string) string { return j.path(backupDir, shortHash(path)) }

// backUpObjects completes the backup. It copies what cannot be linked, within bounds.
func (j *Journal) backUpObjects() error {
	const block = 4 << 10 // the least that a copy takes
	if workspace.Exists(j.path(backupComplete)) {
		return nil
	}
	if err := os.MkdirAll(j.path(backupDir), 0o700); err != nil {
		return err
	}
	var copies []savedFile
	room := j.config.MaxSize / 8
	for path, e := range j.index.Beneath("") {
		if e.Skip != tree.Object {
			continue
		}
		switch err := j.root.Link(path, j.backupOf(path)); {
		case err == nil || errors.Is(err, fs.ErrNotExist) || tree.Stat(j.backupOf(path)).Shared:
			continue
		case !errors.Is(err, fs.ErrExist):
			copies = append(copies, savedFile{path, e})
		}
		if room -= max(e.Size, block); room < 0 {
			return errors.New("its files cannot be linked from state_dir, " +
				"and copies would take over an eighth of shell.journal.max_size")
		}
	}
	for _, f := range copies {
		if err := j.root.Copy(f.path, f.entry, j.backupOf(f.path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.WriteFile(j.path(backupComplete), nil, 0o600)
}

// moveBackups gives a call the objects that it removed.
func (j *Journal) moveBackups(r *record, edits []edit) {
	for _, e := range edits {
		if path := string(e.Path); removesObject(e.Delta) && workspace.Exists(j.backupOf(path)) {
			_ = os.MkdirAll(j.path("files", r.ID), 0o700)
			// After an error, the change lists the repository as unrestorable.
			_ = os.Link(j.backupOf(path), j.path("files", r.ID, savedName(path, e.Before)))
		}
	}
}

// updateBackups follows the objects that came and went, if there is a backup.
func (j *Journal) updateBackups(deltas []tree.Delta) {
	wanted := sync.OnceValue(func() bool { return workspace.Exists(j.path(backupDir)) })
	for _, d := range deltas {
		path := string(d.Path)
		if removesObject(d) && wanted() {
			_ = os.Remove(j.backupOf(path))
		}
		if d.After.Skip == tree.Object && !d.After.SameContent(d.Before) && wanted() {
			if err := j.root.Link(path, j.backupOf(path)); err != nil && !errors.Is(err, fs.ErrExist) {
				_ = os.Remove(j.path(backupComplete))
			}
		}
	}
}

// restoreOldBackup brings back, from format 1's backup, a repository that a call was
// removing when it was killed. It overwrites nothing.
func (j *Journal) restoreOldBackup() error {
	backup := j.path("repository")
	i := slices.IndexFunc(j.pending, func(r *record) bool { return r.Interrupted && r.Paths == nil })
	gone := func(name string) bool { return j.root.Stat(".git/"+name).Kind == tree.Absent }
	if i < 0 || !workspace.Exists(backup) || !slices.ContainsFunc([]string{"HEAD", "refs", "objects"}, gone) {
		return nil
	}
	j.pending[i].RestoredGitDir = ".git"
	restore := tree.Restore{Root: j.root, Saved: backup, Temp: tempName(j.pending[i].ID)}
	err := fs.WalkDir(os.DirFS(backup), ".", func(name string, _ fs.DirEntry, err error) error {
		e := tree.Stat(filepath.Join(backup, name))
		target, _ := os.Readlink(filepath.Join(backup, name)) // most are no links
		if e.Target = tree.Text(target); e.Kind == tree.File {
			e.Saved = name
		}
		if gone(name) {
			restore.Steps = append(restore.Steps, tree.Delta{Path: tree.Text(path.Join(".git", name)), After: e})
		}
		return err
	})
	_, restoreErr := restore.Run()
	return errors.Join(err, restoreErr)
}

// largeFiles are open files by their savedName. The content of one outlasts its removal.
type largeFiles map[string]*os.File

func (j *Journal) openLargeFiles() largeFiles {
	const most = 256
	files := largeFiles{}
	for path, e := range j.index.Beneath("") {
		if e.Skip == tree.Large && len(files) < most && files[savedName(path, e)] == nil {
			if f, err := j.root.Open(path); err == nil {
				files[savedName(path, e)] = f
			}
		}
	}
	return files
}

// saveLost saves the files that r has removed or replaced.
func (files largeFiles) saveLost(r *record, v *saver) {
	if len(files) == 0 {
		return
	}
	parts := r.split()
	for _, path := range parts.lost {
		was := parts.all[string(path)].Before
		name := savedName(string(path), was)
		if f := files[name]; f != nil && was.Size <= v.room && os.MkdirAll(v.dir, 0o700) == nil &&
			tree.CopyFile(f, was, filepath.Join(v.dir, name)) == nil { // else the change lists it as unrestorable
			v.room -= was.Size
		}
	}
}

func (files largeFiles) close() {
	for _, f := range files {
		_ = f.Close()
	}
}
