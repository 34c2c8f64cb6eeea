package git

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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

// indexLists looks for name in an index. Entries that were never compared with
// the file, such as those of "git add -N", do not count.
func indexLists(index []byte, name string, hashSize int) (found bool) {
	walkIndex(index, hashSize, func(entry, path []byte) bool {
		if string(path) != name {
			return true
		}
		found = binary.BigEndian.Uint64(entry) != 0 // its ctime
		return false
	})
	return found
}

// IndexDigest identifies what an index stages, apart from the file times that
// "git status" refreshes. It is "" for a split index, or one that cannot be read.
func IndexDigest(index []byte) string {
	for _, hashSize := range []int{20, 32} {
		sum := sha256.New()
		rest, ok := walkIndex(index, hashSize, func(entry, path []byte) bool {
			sum.Write(entry[24:28]) // the mode
			sum.Write(entry[statSize:])
			sum.Write(path)
			return true
		})
		for ; ok && len(rest) >= 8+hashSize; rest = rest[min(8+int(binary.BigEndian.Uint32(rest[4:])), len(rest)):] {
			ok = string(rest[:4]) != "link"
		}
		if ok && len(rest) == hashSize {
			return hex.EncodeToString(sum.Sum(nil)[:16])
		}
	}
	return ""
}

// statSize is the length of the file times, owner and size that start an index entry.
const statSize = 40

// walkIndex visits the fixed part and the path of each entry in an index of version
// 2 to 4, as laid out in gitformat-index(5). If it reaches the end of the entries,
// it returns what follows them.
func walkIndex(index []byte, hashSize int, visit func(entry, path []byte) (more bool)) (rest []byte, ok bool) {
	const header, extended = 12, 0x4000
	if len(index) < header || string(index[:4]) != "DIRC" {
		return nil, false
	}
	version, count := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:])
	var path []byte
	for rest = index[header:]; count > 0; count-- {
		at := statSize + hashSize + 2
		if len(rest) < at+4 {
			return nil, false
		}
		if binary.BigEndian.Uint16(rest[at-2:])&extended != 0 {
			at += 2
		}
		entry, keep := rest[:at], 0
		if version == 4 {
			strip, n := offsetVarint(rest[at:])
			keep, at = len(path)-strip, at+n
		}
		size := bytes.IndexByte(rest[at:], 0)
		if size < 0 || keep < 0 {
			return nil, false
		}
		if path = append(path[:keep], rest[at:at+size]...); !visit(entry, path) {
			return nil, false
		}
		at += size + 1
		if version < 4 {
			at = (at + 7) &^ 7
		}
		rest = rest[min(at, len(rest)):]
	}
	return rest, true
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
