package tree

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/journal/blobs"
)

// A Move puts something back by renaming it, since its content is not kept.
type Move struct{ From, To string }

// Restore changes a workspace. Each step takes a path from its present state,
// Before, to the wanted one, After.
type Restore struct {
	Root  Root
	Store *blobs.Store
	Saved string // the directory at which an entry's Saved path starts
	Temp  string // the name under which a file is prepared, beside its target
	Steps []Delta
	Moves []Move

	at     cursor
	copies map[uint64]Delta // by former inode, to join hard links again
}

// Run does all that it can, and returns the paths that it could not restore.
// A directory that holds something else is among them, and is no error.
func (r *Restore) Run() (left []string, err error) {
	r.at, r.copies = cursor{root: r.Root, need: toWrite}, map[uint64]Delta{}
	defer r.at.retreat(0)
	slices.SortFunc(r.Steps, func(a, b Delta) int { return Compare(a.Path, b.Path) })
	do := func(path string, act func(dir, string) error) {
		d, name, failure := r.at.seek(path)
		if failure == nil {
			failure = act(d, name)
		}
		if failure != nil && !slices.Contains(left, path) {
			left = append(left, path)
			if err == nil && !errors.Is(failure, syscall.ENOTEMPTY) {
				err = &fs.PathError{Op: "restore", Path: path, Err: failure}
			}
		}
	}
	// What moves back may leave a directory that is to go, for one that is yet to be made.
	var late []Delta
	holds := map[string]bool{}
	for _, m := range r.Moves {
		for parent := range Parents(m.From) {
			holds[parent] = true
		}
	}
	for _, s := range slices.Backward(r.Steps) {
		if holds[string(s.Path)] && s.After.Kind != Dir {
			late = append(late, s)
		} else if s.Before.Kind != Absent &&
			(s.After.Kind == Absent || (s.Before.Kind == Dir) != (s.After.Kind == Dir)) {
			do(string(s.Path), s.remove)
		}
	}
	for _, s := range r.Steps {
		if s.After.Kind == Dir && s.Before.Kind != Dir {
			do(string(s.Path), func(d dir, name string) error {
				if s.After.Saved != "" {
					return outside.rename(filepath.Join(r.Saved, s.After.Saved), d, name)
				}
				return d.mkdir(name)
			})
		}
	}
	for _, m := range r.Moves {
		do(m.To, func(d dir, name string) error { return r.from(m.From, d, name, move) })
	}
	for _, s := range late {
		do(string(s.Path), s.remove)
	}
	for _, s := range r.Steps {
		if s.After.Kind != Absent && s.After.Kind != Dir {
			do(string(s.Path), func(d dir, name string) error { return r.write(d, name, s) })
		}
	}
	for _, s := range slices.Backward(r.Steps) {
		if s.After.Kind == Dir {
			do(string(s.Path), func(d dir, name string) error { return setAttributes(d, name, s.After) })
		}
	}
	return left, err
}

var errChanged = errors.New("it was changed during the undo")

// check fails if the file to be replaced is no longer the one that has a copy.
func (s Delta) check(d dir, name string) error {
	now, err := d.lstat(name)
	if err == nil && now.Kind == File && (now.Inode != s.Before.Inode || !now.Holds(s.Before)) {
		return errChanged
	}
	return nil
}

func (s Delta) remove(d dir, name string) (err error) {
	if s.Before.Kind == Dir {
		err = d.rmdir(name)
	} else if err = s.check(d, name); err == nil {
		err = d.unlink(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// RemoveAll removes a directory of the store, also where its modes forbid that.
func RemoveAll(path string) { _ = removeAll(outside, path, maxDepth) }

func removeAll(parent dir, name string, depth int) error {
	e, err := parent.lstat(name)
	if err != nil || e.Kind != Dir {
		return parent.unlink(name)
	}
	if v, err := enter(parent, name, e, toWrite); err == nil {
		if depth > 0 {
			names, _ := v.names(math.MaxInt)
			for _, child := range names {
				_ = removeAll(v.dir, child, depth-1) // rmdir reports what stays
			}
		}
		v.leave()
	}
	return parent.rmdir(name)
}

func move(from dir, name string, to dir, newName string) error {
	if e, err := to.lstat(newName); err == nil && e.Kind == Dir {
		return syscall.ENOTEMPTY
	}
	return from.rename(name, to, newName)
}

// from applies an operation on two names, of which the first is at path.
func (r *Restore) from(path string, to dir, newName string, op func(dir, string, dir, string) error) error {
	return r.Root.at(path, toWrite, func(d dir, name string) error { return op(d, name, to, newName) })
}

// write replaces a file or a link in one step. It never writes into a file that
// exists, which may be a hard link to one outside the workspace.
func (r *Restore) write(d dir, name string, s Delta) error {
	if s.After.Kind != Link && s.Before.SameContent(s.After) && (!s.Before.Shared || !s.After.HasBlob()) {
		return setAttributes(d, name, s.After)
	}
	_ = d.unlink(r.Temp)
	err := cmp.Or(r.prepare(d, s), s.check(d, name))
	if err == nil {
		err = d.rename(r.Temp, d, name)
	}
	if err != nil {
		_ = d.unlink(r.Temp)
	} else if s.After.Shared {
		r.copies[s.After.Inode] = s
	}
	return err
}

func (r *Restore) prepare(d dir, s Delta) error {
	e := s.After
	if e.Kind == Link {
		err := d.symlink(string(e.Target), r.Temp)
		_ = d.chown(r.Temp, e.UID, e.GID) // only root can give a file away
		return err
	}
	twin, ok := r.copies[e.Inode]
	if ok && twin.After.Same(e) && r.from(string(twin.Path), d, r.Temp, dir.link) == nil {
		return nil
	}
	saved := filepath.Join(r.Saved, e.Saved)
	if e.Skip == Object && outside.link(saved, d, r.Temp) == nil {
		return nil
	}
	f, err := d.create(r.Temp)
	if err != nil {
		return err
	}
	if e.Saved == "" {
		err = r.Store.Copy(f, e.Hash)
		// Git trusts the entries of its index that are older than that file, and would miss an edit.
		if name := string(s.Path); err == nil && GitDir(name) != "" && filepath.Base(name) == "index" {
			err = d.setTime(r.Temp, e.Mtime)
		}
	} else if src, _, openErr := outside.read(saved); openErr != nil {
		err = openErr
	} else { // its size and time identify it
		err = errors.Join(copyContent(f, src, e), src.Close(), d.setTime(r.Temp, e.Mtime))
	}
	if err == nil {
		err = dir(f.Fd()).setMode(modeFor(e, f.Chown(int(e.UID), int(e.GID))))
	}
	return errors.Join(err, f.Close())
}

func setAttributes(d dir, name string, e Entry) error {
	now, err := d.lstat(name)
	if err != nil {
		return err
	} else if now.Kind != e.Kind {
		return fs.ErrExist
	}
	if now.UID != e.UID || now.GID != e.GID {
		err = d.chown(name, e.UID, e.GID)
	} else if now.Mode == e.Mode {
		return nil
	}
	return d.chmod(name, modeFor(e, err))
}

// modeFor withholds setuid and setgid from a file whose owner could not be restored.
func modeFor(e Entry, chownErr error) uint32 {
	if chownErr != nil && e.Kind == File {
		return e.Mode &^ 0o6000
	}
	return e.Mode
}

// RemoveTemp removes the file that a killed Restore may have left beside one of paths.
func RemoveTemp(root Root, temp string, paths []Text) {
	c := cursor{root: root, need: toWrite}
	defer c.retreat(0)
	for _, path := range paths {
		if d, _, err := c.seek(string(path)); err == nil && path != "." {
			_ = d.unlink(temp)
		}
	}
}
