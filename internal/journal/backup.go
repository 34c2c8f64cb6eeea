package journal

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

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
