// Package tree reads and restores a workspace. It runs unconfined beside
// commands that may swap a directory for a symlink at any time, so it reaches
// every file from its open parent, one name at a time, and follows no link.
package tree

import (
	"fmt"
	"iter"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/journal/blobs"
)

// Kind is a file's type. The zero Kind means that there is no file.
type Kind uint8

// The values are stored.
const (
	Absent Kind = iota
	File
	Dir
	Link
	Special // a fifo, a socket or a device
)

// Skip says why an entry's content is not kept.
type Skip uint8

// The values are stored.
const (
	Kept     Skip = iota
	Cache         // a directory that tools can fill again
	Excluded      // by the user
	Git           // a repository that is left out; in format 1, all but its hooks and config
	Large
	Unreadable // special files and directories nested too deeply too
	Object     // one of git's objects or packs, which never change
)

// Entry is the state of one path.
type Entry struct {
	Kind   Kind       `json:"kind"`
	Skip   Skip       `json:"skip,omitzero"`
	Mode   uint32     `json:"mode"`
	UID    uint32     `json:"uid"`
	GID    uint32     `json:"gid"`
	Size   int64      `json:"size"`
	Mtime  int64      `json:"mtime"`
	Inode  uint64     `json:"inode"`
	Shared bool       `json:"shared,omitzero"` // it has other hard links
	Hash   blobs.Hash `json:"sha256,omitzero"`
	// Target is a link's text. For git's index it is the digest of what is staged.
	Target Text `json:"target,omitzero"`
	// Saved is the path, below the store's files directory, of content that has no Hash.
	Saved string `json:"saved,omitzero"`
	// Ctime is zero where it cannot vouch for the content, which is then read again.
	Ctime int64 `json:"-"`
}

// Same reports whether two states are alike to a user.
func (e Entry) Same(o Entry) bool {
	return e.SameContent(o) && (e.Kind == Link || e.Mode == o.Mode && e.UID == o.UID && e.GID == o.GID)
}

// SameContent is like Same, but ignores mode and owner. What is not kept is
// judged by its inode, size and time.
func (e Entry) SameContent(o Entry) bool {
	switch {
	case e.Kind != o.Kind:
		return false
	case e.Skip == Kept && o.Skip == Kept:
		return e.Target == o.Target && (e.Target != "" || e.Hash == o.Hash)
	case e.Skip == Object && o.Skip == Object:
		return e.Size == o.Size // git renews their times
	case e.Skip == Git && o.Skip == Git || e.Kind == Special:
		return e.Kind != Dir || e.Inode == o.Inode
	}
	return e.Inode == o.Inode && e.Size == o.Size && e.Mtime == o.Mtime
}

// SameFile reports whether two states are of one file, unchanged. It needs no
// content, and ignores what a directory holds.
func (e Entry) SameFile(o Entry) bool {
	switch {
	case e.Kind != o.Kind || e.Mode != o.Mode:
		return false
	case e.Kind == File && e.Target != "" && o.Target != "":
		return e.Target == o.Target
	}
	return e.Kind == Dir || e.Inode == o.Inode && e.Size == o.Size && e.Mtime == o.Mtime
}

// HasBlob reports whether Hash names the entry's content.
func (e Entry) HasBlob() bool { return e.Kind == File && e.Skip == Kept }

// Delta is a path's passage from one state to another.
type Delta struct {
	Path   Text  `json:"path"`
	Before Entry `json:"before,omitzero"`
	After  Entry `json:"after,omitzero"`
	// Quiet marks a path that only came into view or left it.
	Quiet bool `json:"-"`
	// Changed is the ctime of the file that Capture found.
	Changed int64 `json:"-"`
}

// Text is a string of any bytes. In JSON, "%" and bytes that are not UTF-8 are
// written as %XX.
type Text string

// MarshalText escapes t.
func (t Text) MarshalText() ([]byte, error) {
	b := make([]byte, 0, len(t))
	for s := string(t); s != ""; {
		r, n := utf8.DecodeRuneInString(s)
		if r == '%' || r == utf8.RuneError && n == 1 {
			b = fmt.Appendf(b, "%%%02X", s[0])
		} else {
			b = append(b, s[:n]...)
		}
		s = s[n:]
	}
	return b, nil
}

// UnmarshalText reads what MarshalText wrote.
func (t *Text) UnmarshalText(b []byte) error {
	s, err := url.PathUnescape(string(b))
	*t = Text(s)
	return err
}

// Split returns a path's directory and name. The root is ".", and its directory is "".
func Split(path string) (dir, name string) {
	if i := strings.LastIndexByte(path, '/'); i >= 0 {
		return path[:i], path[i+1:]
	} else if path == "." {
		return "", "."
	}
	return ".", path
}

func join(dir, name string) string {
	if dir == "." || dir == "" {
		return name
	}
	return dir + "/" + name
}

// Parents yields the directories above path, nearest first, down to the root.
func Parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir, _ := Split(path); dir != ""; dir, _ = Split(dir) {
			if !yield(dir) {
				return
			}
		}
	}
}

// Compare orders paths so that a directory comes before what it holds.
func Compare(a, b Text) int {
	switch {
	case a == "." && b != ".":
		return -1
	case b == "." && a != ".":
		return 1
	}
	return strings.Compare(string(a), string(b))
}
