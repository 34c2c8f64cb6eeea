package tree

import (
	"encoding/binary"
	"errors"
	"iter"
	"maps"

	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
)

// Index is the workspace as it was last seen. It lives in memory and is kept
// on disk as a log of the entries that changed. A later entry replaces an earlier
// one, and kind 0 removes a path. An entry is the twelve signed varints that
// Encode lists, the path, the link target, and for a copied file its SHA-256.
type Index struct {
	file        appendlog.File
	dirs        map[string]map[string]*Entry
	count, rows int
}

// NewIndex returns the index kept at path. Call Refresh before anything else.
func NewIndex(path string) *Index { return &Index{file: appendlog.File{Path: path}} }

// Refresh learns what other processes have seen.
func (x *Index) Refresh() error {
	return x.file.Follow(func() { x.dirs, x.count, x.rows = map[string]map[string]*Entry{}, 0, 0 }, x.decode)
}

// Size returns the bytes that the index takes on disk.
func (x *Index) Size() int64 { return x.file.Size() }

// Len returns the number of paths.
func (x *Index) Len() int { return x.count }

// Get returns the state of a path.
func (x *Index) Get(path string) Entry {
	dir, name := Split(path)
	if e := x.dirs[dir][name]; e != nil {
		return *e
	}
	return Entry{}
}

// Beneath yields everything under a directory, and with "" the root too.
func (x *Index) Beneath(dir string) iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) { x.visit(dir, yield) }
}

// Names yields the names in a directory.
func (x *Index) Names(dir string) iter.Seq[string] { return maps.Keys(x.dirs[dir]) }

func (x *Index) visit(dir string, yield func(string, Entry) bool) bool {
	for name, e := range x.dirs[dir] {
		if path := join(dir, name); !yield(path, *e) || e.Kind == Dir && !x.visit(path, yield) {
			return false
		}
	}
	return true
}

// Apply makes the deltas' new states the known ones, in memory. Save must follow.
func (x *Index) Apply(deltas []Delta) {
	for _, d := range deltas {
		x.set(string(d.Path), d.After)
	}
}

// Save stores the deltas that were applied.
func (x *Index) Save(deltas []Delta) error {
	if len(deltas) == 0 {
		return nil
	}
	var b []byte
	if x.rows <= 2*x.count+256 {
		for _, d := range deltas {
			b = Encode(b, string(d.Path), d.After)
		}
		return x.file.Append(b)
	}
	for path, e := range x.Beneath("") {
		b = Encode(b, path, e)
	}
	x.rows = x.count
	return x.file.Rewrite(b)
}

func (x *Index) set(path string, e Entry) {
	dir, name := Split(path)
	names := x.dirs[dir]
	x.rows++
	x.count -= len(names)
	if e.Kind == Absent {
		if delete(names, name); len(names) == 0 {
			delete(x.dirs, dir)
		}
	} else {
		if names == nil {
			names = map[string]*Entry{}
			x.dirs[dir] = names
		}
		names[name] = &e
	}
	x.count += len(names)
}

const numbers = 12

// Encode appends the stored form of an entry to b.
func Encode(b []byte, path string, e Entry) []byte {
	var shared int64
	if e.Shared {
		shared = 1
	}
	for _, n := range [numbers]int64{
		int64(len(path)), int64(len(e.Target)), int64(e.Kind), int64(e.Skip), int64(e.Mode),
		int64(e.UID), int64(e.GID), e.Size, e.Mtime, e.Ctime, int64(e.Inode), shared,
	} {
		b = binary.AppendVarint(b, n)
	}
	b = append(append(b, path...), e.Target...)
	if e.HasBlob() {
		b = append(b, e.Hash[:]...)
	}
	return b
}

var errIndex = errors.New("malformed entry")

func (x *Index) decode(b []byte) error { return Decode(b, x.set) }

// Decode passes each of the entries that Encode stored in b to visit.
func Decode(b []byte, visit func(path string, e Entry)) error {
	for len(b) > 0 {
		var n [numbers]int64
		for i := range n {
			var size int
			if n[i], size = binary.Varint(b); size <= 0 {
				return errIndex
			}
			b = b[size:]
		}
		if n[0] <= 0 || n[1] < 0 || n[0] > int64(len(b))-n[1] {
			return errIndex
		}
		path, e := string(b[:n[0]]), Entry{
			Target: Text(b[n[0]:][:n[1]]), Kind: Kind(n[2]), Skip: Skip(n[3]), Mode: uint32(n[4]),
			UID: uint32(n[5]), GID: uint32(n[6]), Size: n[7], Mtime: n[8], Ctime: n[9], Inode: uint64(n[10]),
			Shared: n[11] != 0,
		}
		if dir, name := Split(path); name == "" || join(dir, name) != path {
			return errIndex // such as "./.", a directory that would hold itself
		}
		if b = b[n[0]+n[1]:]; e.HasBlob() {
			b = b[copy(e.Hash[:], b):]
		}
		visit(path, e)
	}
	return nil
}
