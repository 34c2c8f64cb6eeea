package tree

import (
	"math"
	"slices"
)

// A Place is a path below a directory that commands cannot swap for a link.
type Place struct{ Root, Path string }

// Join returns a place below p.
func (p Place) Join(path string) Place { return Place{p.Root, join(p.Path, path)} }

// Exists reports whether anything is at p.
func (p Place) Exists() bool { return Stat(p.Root, p.Path).Kind != Absent }

// Any reports whether match holds for a file at or below p. It stops at the first.
func (p Place) Any(match func(name string, e Entry) bool) bool {
	c := cursor{root: p.Root, need: toRead}
	defer c.retreat(0)
	d, name, err := c.seek(p.Path)
	return err == nil && d.holds(name, match, make([]byte, 8<<10), maxDepth)
}

func (d dir) holds(name string, match func(string, Entry) bool, buf []byte, depth int) bool {
	e, err := d.lstat(name)
	if err != nil || e.Kind != Dir {
		return err == nil && match(name, e)
	}
	sub, err := d.openDir(name)
	if err != nil {
		return false
	}
	defer sub.close()
	names, _ := sub.names(buf, math.MaxInt) // what cannot be listed holds nothing
	return depth > 0 && slices.ContainsFunc(names, func(child string) bool { return sub.holds(child, match, buf, depth-1) })
}

// Hold keeps the directory at p open until release is called. Meanwhile no other can
// get its inode number, so a scan tells it from one made in its place.
func (p Place) Hold() (release func()) {
	c := cursor{root: p.Root, need: toRead}
	defer c.retreat(0)
	if d, name, err := c.seek(p.Path); err == nil {
		if sub, err := d.openDir(name); err == nil {
			return sub.close
		}
	}
	return func() {}
}
