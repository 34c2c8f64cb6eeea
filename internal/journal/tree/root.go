package tree

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Root is a workspace. Paths in this package start at Dir and have slashes.
type Root struct {
	Dir string
	// Git, if set, is the git directory outside Dir that the workspace belongs to.
	// It has the path [LinkedGit].
	Git string
}

// LinkedGit is the path of Root.Git. No file can have this name.
const LinkedGit = ".."

// Within reports whether path is dir or beneath it.
func Within(dir, path string) bool {
	return dir == "." || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// Abs returns the absolute form of a path.
func (r Root) Abs(path string) string {
	if Within(LinkedGit, path) {
		return r.Git + path[len(LinkedGit):]
	}
	return filepath.Join(r.Dir, path)
}

// Rel returns the path of a clean, absolute one, if that is in the workspace.
func (r Root) Rel(abs string) (string, bool) {
	if rel, ok := workspace.Rel(r.Dir, abs); ok || r.Git == "" {
		return rel, ok
	}
	rel, ok := workspace.Rel(r.Git, abs)
	return strings.TrimSuffix(LinkedGit+"/"+rel, "/."), ok
}

// at calls do with the directory that holds path, and path's name in it.
func (r Root) at(path string, need uint32, do func(d dir, name string) error) error {
	c := cursor{root: r, need: need}
	defer c.retreat(0)
	d, name, err := c.seek(path)
	if err != nil {
		return err
	}
	return do(d, name)
}

// Stat returns what is at a path now, without its content. It takes one system
// call, and so follows links above the last name: open nothing on its word.
func (r Root) Stat(path string) Entry {
	e, err := outside.lstat(r.Abs(path))
	if err != nil && !gone(err) { // the path is too long, or a mode is in the way
		err = r.at(path, toRead, func(d dir, name string) (err error) { e, err = d.lstat(name); return err })
	}
	if err != nil {
		return Entry{}
	}
	return e
}

// Stat is [Root.Stat] for an absolute path.
func Stat(abs string) Entry { return Root{Dir: abs}.Stat(".") }

// Head returns the first n bytes of the regular file at path, or as many as can be read.
func (r Root) Head(path string, n int64) (data []byte) {
	_ = r.at(path, 0, func(d dir, name string) error { data = d.head(name, n); return nil })
	return data
}

func (d dir) head(name string, n int64) []byte {
	f, _, err := d.openFile(name)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, n))
	return data
}

// OpenForWriting reports whether any process has a regular file open for writing,
// and whether the kernel could tell.
func (r Root) OpenForWriting(path string) (open, known bool) {
	if r.Stat(path).Kind != File { // to open a fifo would wake its writer
		return false, true
	}
	_ = r.at(path, 0, func(d dir, name string) error {
		f, _, err := d.openFile(name)
		if err == nil {
			open, known = dir(f.Fd()).hasWriter()
			err = f.Close()
		}
		return err
	})
	return open, known
}

// Link makes dest, an absolute path, a hard link to the file at path.
func (r Root) Link(path, dest string) error {
	return r.at(path, toRead, func(d dir, name string) error { return d.link(name, outside, dest) })
}

// MoveOut renames path to dest, an absolute path.
func (r Root) MoveOut(path, dest string) error {
	return r.at(path, toWrite, func(d dir, name string) error { return d.rename(name, outside, dest) })
}

// Open opens the regular file at path for reading.
func (r Root) Open(path string) (f *os.File, err error) {
	err = r.at(path, toRead, func(d dir, name string) (err error) { f, _, err = d.read(name); return err })
	return f, err
}

// Copy is [CopyFile] for the file at path.
func (r Root) Copy(path string, e Entry, dest string) error {
	src, err := r.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(CopyFile(src, e, dest), src.Close())
}

// CopyFile replaces dest, an absolute path, with a copy of src, which must be in the
// state e throughout. The copy has e's time.
func CopyFile(src *os.File, e Entry, dest string) error {
	f, err := os.CreateTemp(filepath.Dir(dest), "copy")
	if err != nil {
		return err
	}
	err = copyContent(f, src, e)
	if err = errors.Join(err, f.Close(), outside.setTime(f.Name(), e.Mtime)); err == nil {
		err = os.Rename(f.Name(), dest)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// Holds reports whether e, a file with no hash, can be taken for the content of o.
func (e Entry) Holds(o Entry) bool {
	return e.Kind == o.Kind && (e.Kind == Dir || e.Size == o.Size && (e.Mtime == o.Mtime || o.Skip == Object))
}

func copyContent(dst, src *os.File, e Entry) error {
	if _, err := io.CopyN(dst, src, e.Size); err != nil { // a clone, where the file system can
		return err
	}
	if now, err := dir(src.Fd()).stat(); err != nil || !now.Holds(e) {
		return errors.Join(err, syscall.ESTALE)
	}
	return nil
}
