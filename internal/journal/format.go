package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// version is the stored format. A store with a higher number is refused. Every
// later version must open the samples in testdata.
//
// The store is state_dir/workspaces/NAME-HASH/journal, with mode 0700. Removing
// it while no call runs starts a new journal. It holds:
//
//	version          this number
//	root             the workspace's path
//	lock             the store's flock
//	reserve          space that is freed to record a call that fills the disk
//	changes/ID.json  a finished call: see [record] and [tree.Entry]
//	pending/ID.json  a running call
//	pending/ID.lock  flocked by that call's process, and a log of its claims: see [claim]
//	history          a log with a JSON [summary] of each change, in order of ending
//	index            a log of the workspace's last known entries: see [tree.Index]
//	objects/         file contents: see package blobs
//	files/ID/        what a change removed or replaced and objects/ has no copy of: see [saver]
//	backup/          git's objects, for calls with no listener, and copies that may be needed again
//	pruned           a JSON list of the times when git's objects were removed: see [pruning]
//
// Format 1 had one write for each path, none of git's files but hooks and config,
// and a backup of .git in repository/. Its records are read as they are.
//
// Package appendlog describes a log. Only large batches and rewrites are synced,
// so a power cut may lose the last half minute. Contents are checked against
// their hash before an undo starts.
const version = 2

// upgrade marks the store as one of this format, before anything is written in it.
func (s *store) upgrade() error {
	if !s.outdated {
		return nil
	}
	// Format 1's backup stays if it may be the only copy.
	if s.restoreOldBackup() == nil && s.root.Stat(".git/HEAD").Kind != tree.Absent {
		tree.RemoveAll(s.path("repository"))
	}
	err := atomicfile.Write(s.path("root"), []byte(s.config.Root), atomicfile.Options{})
	if err == nil {
		err = atomicfile.Write(s.path("version"), fmt.Appendln(nil, version), atomicfile.Options{Sync: true})
	}
	s.outdated = err != nil
	return s.failed(err)
}

// restoreOldBackup brings back, from format 1's backup, a repository that a call was
// removing when it was killed. It overwrites nothing.
func (s *store) restoreOldBackup() error {
	i := slices.IndexFunc(s.pending, func(r *record) bool { return r.Interrupted && r.Paths == nil })
	gone := func(name string) bool { return s.root.Stat(".git/"+name).Kind == tree.Absent }
	if i < 0 || !exists(s.path("repository")) || !slices.ContainsFunc([]string{"HEAD", "refs", "objects"}, gone) {
		return nil
	}
	root, err := os.OpenRoot(s.config.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	s.pending[i].RestoredGitDir = ".git"
	backup := tree.Root{Dir: s.path("repository")}
	return fs.WalkDir(os.DirFS(backup.Dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !gone(name) {
			return err
		}
		e, to := backup.Stat(name), path.Join(".git", name)
		switch e.Kind {
		case tree.Dir:
			return root.Mkdir(to, 0o777)
		case tree.Link:
			target, err := os.Readlink(backup.Abs(name))
			return errors.Join(err, root.Symlink(target, to))
		}
		src, err := backup.Open(name)
		if err != nil {
			return err
		}
		dst, err := root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(e.Mode).Perm())
		if err == nil {
			_, err = io.Copy(dst, src)
		}
		return errors.Join(err, src.Close(), dst.Close())
	})
}
