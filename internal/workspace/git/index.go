package git

import (
	"bytes"
	"encoding/binary"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const maxIndex = 256 << 20

// Tracked reports whether the nearest repository's index lists the file.
func Tracked(file string) bool {
	top := Top(filepath.Dir(file))
	if top == "" {
		return false
	}
	index := workspace.ReadRegular(filepath.Join(Dir(top), "index"), maxIndex)
	rel, _ := workspace.Rel(top, file)
	return indexLists(index, rel, 20) || indexLists(index, rel, 32)
}

// indexLists looks for name in an index of version 2 to 4, as laid out in
// gitformat-index(5). Entries that were never compared with the file, such as
// those of "git add -N", do not count.
func indexLists(index []byte, name string, hashSize int) bool {
	const (
		header   = 12
		statSize = 40
		extended = 0x4000
	)
	if len(index) < header || string(index[:4]) != "DIRC" {
		return false
	}
	version, count := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:])
	var path []byte
	for rest := index[header:]; count > 0; count-- {
		at := statSize + hashSize + 2
		if len(rest) < at+4 {
			return false
		}
		if binary.BigEndian.Uint16(rest[at-2:])&extended != 0 {
			at += 2
		}
		keep := 0
		if version == 4 {
			strip, n := offsetVarint(rest[at:])
			keep, at = len(path)-strip, at+n
		}
		size := bytes.IndexByte(rest[at:], 0)
		if size < 0 || keep < 0 {
			return false
		}
		path = append(path[:keep], rest[at:at+size]...)
		if string(path) == name {
			return binary.BigEndian.Uint64(rest) != 0 // its ctime
		}
		at += size + 1
		if version < 4 {
			at = (at + 7) &^ 7
		}
		rest = rest[min(at, len(rest)):]
	}
	return false
}

// offsetVarint decodes git's variable-width integer, of at most three bytes.
func offsetVarint(b []byte) (value, size int) {
	value = -1
	for _, c := range b[:min(3, len(b))] {
		value, size = (value+1)<<7|int(c&0x7f), size+1
		if c < 0x80 {
			break
		}
	}
	return max(value, 0), size
}
