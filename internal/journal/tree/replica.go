package tree

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Replica makes one git directory like another, with hard links where it can. Git
// replaces its files or appends to them, so a link is as good as a copy.
type Replica struct {
	From, To Place
	// Update replaces the files that differ and removes those that From lacks.
	// Without it, only what is missing is added.
	Update bool
	// Keep, if set, names the paths below To that are spared that removal.
	Keep func(path string) bool
	// MaxCopy, if not zero, bounds the space for the files that cannot be linked,
	// and are copied. If they need more, Run returns ErrBytes.
	MaxCopy int64
	// DirsLike, if set, has the mode and owner for new directories, which else are private.
	DirsLike Entry

	buf []byte
}

// Run passes over what it may not read, and git's locks.
func (r *Replica) Run() error {
	r.buf = make([]byte, 32<<10)
	source, target := cursor{root: r.From.Root, need: toRead}, cursor{root: r.To.Root, need: toWrite}
	defer source.retreat(0)
	defer target.retreat(0)
	from, name, err := source.seek(r.From.Path)
	if err != nil {
		return err
	}
	to, newName, err := target.seek(r.To.Path)
	if err != nil {
		return err
	}
	return r.entry(from, name, to, newName, ".")
}

func (r *Replica) entry(from dir, name string, to dir, newName, path string) error {
	e, err := from.lstat(name)
	if err != nil {
		return err
	}
	had, err := to.lstat(newName)
	if err != nil {
		had = Entry{}
	}
	switch {
	case had.Kind == Absent:
	case had.Kind == Dir && e.Kind == Dir:
		// Objects never change, so their directory's time vouches for them all.
		if r.Update && holdsLooseObjects(path) && had.Mtime == e.Mtime {
			return nil
		}
		return r.copyDir(from, name, to, newName, path, e)
	case !r.Update && path == ".":
		return syscall.ENOTDIR
	case !r.Update, upToDate(had, e):
		return nil
	default:
		if err := removeAll(to, newName, maxDepth); err != nil {
			return err
		}
	}
	switch e.Kind {
	case Dir:
		if err := to.mkdir(newName); err != nil {
			return err
		}
		if r.DirsLike.Kind == Dir {
			like := r.DirsLike
			like.Mode |= toWrite
			_ = setAttributes(to, newName, like) // not every file system has modes
		}
		return r.copyDir(from, name, to, newName, path, e)
	case Link:
		target, err := from.readlink(name)
		if err != nil {
			return err
		}
		return errors.Join(to.symlink(target, newName), to.setTime(newName, e.Mtime))
	case File:
		err := from.link(name, to, newName)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// Linux lets nobody link another user's file, such as sudo leaves behind.
		if !r.hasRoom(errors.Is(err, fs.ErrPermission) && int(e.UID) != self) {
			return ErrBytes
		}
		return copyFile(from, name, to)
	}
	return nil
}

// upToDate reports whether had is a link to e, or a copy made well after e's last
// change. Size and time alone would not do: all of git's refs have one size.
func upToDate(had, e Entry) bool {
	return had.Kind == e.Kind && had.Size == e.Size && had.Mtime == e.Mtime &&
		(had.Inode == e.Inode || !recent(e.Ctime, time.Unix(0, had.Ctime)))
}

func (r *Replica) copyDir(from dir, name string, to dir, newName, path string, e Entry) error {
	if strings.Count(path, "/") > maxDepth/2 { // two directories are open at each level
		return nil
	}
	settled := !recent(e.Ctime, time.Now())
	source, err := from.openDir(name)
	if err != nil {
		return err
	}
	defer source.close()
	target, err := to.openDir(newName)
	if err != nil {
		return err
	}
	defer target.close()
	names, err := source.names(r.buf, math.MaxInt)
	if err != nil {
		return err
	}
	for _, child := range names {
		if strings.HasSuffix(child, ".lock") {
			continue
		}
		if err := r.entry(source, child, target, child, join(path, child)); err != nil && !gone(err) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	if !r.Update {
		return nil
	}
	slices.Sort(names)
	present, err := target.names(r.buf, math.MaxInt)
	for _, child := range present {
		if _, found := slices.BinarySearch(names, child); found {
			continue
		}
		if r.Keep != nil && r.Keep(join(path, child)) {
			settled = false
		} else {
			err = errors.Join(err, removeAll(target, child, maxDepth))
		}
	}
	if err == nil && settled && holdsLooseObjects(path) {
		return to.setTime(newName, e.Mtime)
	}
	return err
}

// hasRoom reports whether MaxCopy allows copies of all files, or of just those that
// belong to other users. It counts once in a run.
func (r *Replica) hasRoom(onlyForeign bool) bool {
	const block = 4 << 10 // the least that a file takes
	room := r.MaxCopy
	r.MaxCopy = 0
	return room == 0 || !r.From.Any(func(_ string, e Entry) bool {
		if !onlyForeign || int(e.UID) != self {
			room -= max(e.Size, block)
		}
		return room < 0
	})
}

func copyFile(from dir, name string, to dir) error {
	source, e, err := from.openFile(name)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	const temp = ".sinkguard-copy"
	_ = to.unlink(temp)
	target, err := to.create(temp)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, e.Size)
	if err = errors.Join(err, target.Close(), to.setTime(temp, e.Mtime)); err != nil {
		return errors.Join(err, to.unlink(temp))
	}
	_ = setAttributes(to, temp, e) // not every file system has modes
	return to.rename(temp, to, name)
}

// holdsLooseObjects reports whether path is a directory like objects/4f, of the
// repository or of a submodule.
func holdsLooseObjects(path string) bool {
	dir, name := Split(path)
	return len(name) == 2 && (dir == "objects" || strings.HasPrefix(dir, "modules/") && strings.HasSuffix(dir, "/objects") && !strings.Contains(dir, "/refs/"))
}
