package git

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
)

// indexOf returns an index with one entry.
func indexOf(version uint32, name string) []byte {
	entry := append(bytes.Repeat([]byte{1}, 60), 0, 0)
	if version == 4 {
		entry = append(entry, 0)
	}
	header := binary.BigEndian.AppendUint32([]byte("DIRC"), version)
	return append(append(append(header, 0, 0, 0, 1), entry...), name+"\x00\x00\x00\x00"...)
}

// FuzzIndex holds that any bytes can be searched, that a name is found only where
// an index spells it, and that what follows an entry does not hide it.
func FuzzIndex(f *testing.F) {
	for version := uint32(2); version <= 4; version++ {
		f.Add(indexOf(version, "sub/.env"), "sub/.env")
	}
	f.Fuzz(func(t *testing.T, index []byte, name string) {
		// Version 4 shares the start of a name with the entry before.
		if (indexLists(index, name, 20) || indexLists(index, name, 32)) && index[7] != 4 &&
			!bytes.Contains(index, []byte(name+"\x00")) {
			t.Errorf("%q is not in the index", name)
		}
		for version := uint32(2); version <= 4 && !strings.Contains(name, "\x00"); version++ {
			if made := append(indexOf(version, name), index...); !indexLists(made, name, 20) ||
				indexLists(made, name+"x", 20) {
				t.Errorf("version %d with %q is misread", version, name)
			}
		}
	})
}
