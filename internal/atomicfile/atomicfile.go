// Package atomicfile replaces a file in one step, so that a reader sees the old content or the new.
//
// It stands in for google/renameio, which does not build on Windows and syncs every write.
package atomicfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrUnlike means that a new file would lack the owner, the hard links or the extended attributes of the old one.
var ErrUnlike = errors.New("a new file cannot stand for the old one")

// Options adjust [Write]. The zero value writes a private file and does not wait for the disk.
type Options struct {
	Root   *os.Root     // if set, the path is relative to it and cannot leave it
	Perm   fs.FileMode  // before the umask; 0 means 0600
	Like   fs.FileInfo  // if set, the file takes its mode in place of Perm, and its owner where that is permitted
	Exact  bool         // fail with ErrUnlike rather than lose more of Like
	Sync   bool         // after a power cut, too, the file holds the old content or the new
	Before func() error // runs just before the rename; an error cancels the write
}

// Write puts data in a new file beside path and renames that to path. A symbolic link at path is
// replaced, not followed. After an error, path is as it was.
func Write(path string, data []byte, o Options) error {
	open, rename, remove := os.OpenFile, os.Rename, os.Remove
	if o.Root != nil {
		open, rename, remove = o.Root.OpenFile, o.Root.Rename, o.Root.Remove
	}
	if o.Perm == 0 || o.Like != nil {
		o.Perm = 0o600
	}
	draft := filepath.Join(filepath.Dir(path), ".sinkguard-"+rand.Text())
	file, err := open(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, o.Perm)
	if err != nil {
		return err
	}
	if err = cmp.Or(fill(file, path, data, o), file.Close()); err == nil && o.Before != nil {
		err = o.Before()
	}
	if err == nil {
		err = rename(draft, path)
	}
	if err != nil {
		_ = remove(draft)
	}
	return err
}

func fill(file *os.File, path string, data []byte, o Options) error {
	if _, err := file.Write(data); err != nil {
		return err
	}
	if o.Like != nil {
		owned := copyOwner(file, o.Like)
		if err := file.Chmod(o.Like.Mode()); err != nil {
			return err
		}
		if o.Exact && (!owned || !canReplace(file.Name(), path)) {
			return ErrUnlike
		}
	}
	if o.Sync {
		return file.Sync()
	}
	return nil
}
