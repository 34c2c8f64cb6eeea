package tree

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// What the owner must be allowed to do with a directory.
const (
	toRead  = 0o500
	toWrite = 0o700
)

var self = os.Geteuid()

// A visit is an open directory. If its mode shut out its own user, that is lifted
// until leave.
type visit struct {
	dir
	name         string
	mode, lifted uint32
}

func enter(parent dir, name string, e Entry, need uint32) (visit, error) {
	v := visit{name: name, mode: e.Mode}
	if self != 0 && e.Kind == Dir && int(e.UID) == self && e.Mode&need != need &&
		parent.chmod(name, e.Mode|need) == nil {
		v.lifted = e.Mode | need
	}
	var err error
	if v.dir, err = parent.openDir(name); err != nil && v.lifted != 0 {
		_ = parent.chmod(name, e.Mode)
	}
	return v, err
}

func (v visit) leave() {
	if v.lifted != 0 {
		if now, err := v.stat(); err == nil && now.Mode == v.lifted {
			_ = v.setMode(v.mode)
		}
	}
	v.close()
}

// read opens a regular file, even one that its own user made unreadable.
func (d dir) read(name string) (*os.File, Entry, error) {
	f, e, err := d.openFile(name)
	if !errors.Is(err, fs.ErrPermission) {
		return f, e, err
	}
	was, statErr := d.lstat(name)
	if statErr != nil || was.Kind != File || int(was.UID) != self || d.chmod(name, was.Mode|0o400) != nil {
		return nil, e, err
	}
	f, _, err = d.openFile(name)
	_ = d.chmod(name, was.Mode)
	return f, was, err
}

// A cursor keeps the directories above the last path open, so that paths in order
// are cheap to reach.
type cursor struct {
	root Root
	need uint32
	open []visit
}

// seek returns the directory that holds path, and path's name in it.
func (c *cursor) seek(path string) (dir, string, error) {
	names := strings.Split(path, "/")
	switch names[0] {
	case ".":
		names[0] = c.root.Dir
	case LinkedGit:
		names[0] = c.root.Git
	default:
		names = append([]string{c.root.Dir}, names...)
	}
	last, shared := len(names)-1, 0
	for shared < min(last, len(c.open)) && c.open[shared].name == names[shared] {
		shared++
	}
	c.retreat(shared)
	at := outside
	for i, name := range names {
		if i > 0 && (name == ".." || name == "." || name == "") {
			return 0, "", fs.ErrInvalid
		} else if i == last {
			break
		}
		if i >= shared {
			e, err := at.lstat(name)
			if err != nil {
				return 0, "", err
			}
			v, err := enter(at, name, e, c.need)
			if err != nil {
				return 0, "", err
			}
			c.open = append(c.open, v)
		}
		at = c.open[i].dir
	}
	return at, names[last], nil
}

func (c *cursor) retreat(depth int) {
	for ; len(c.open) > depth; c.open = c.open[:len(c.open)-1] {
		c.open[len(c.open)-1].leave()
	}
}
