package appendlog

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// FuzzTornTail holds that whatever a crash leaves after a frame, that frame is
// read, and so is the next one that is appended.
func FuzzTornTail(f *testing.F) {
	whole := frame(nil, []byte("a second frame"))
	for _, tail := range [][]byte{nil, whole, whole[:5], whole[:12], make([]byte, 20)} {
		f.Add(tail)
	}
	path := filepath.Join(f.TempDir(), "ledger")
	f.Fuzz(func(t *testing.T, tail []byte) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		follow := func(l *File) (frames [][]byte) {
			must(l.Follow(func() {}, func(b []byte) error { frames = append(frames, b); return nil }))
			return frames
		}
		must(os.WriteFile(path, append(frame(make([]byte, idSize), []byte("first")), tail...), 0o600))
		writer := &File{Path: path}
		before := follow(writer)
		must(writer.Append([]byte("last")))
		after := follow(&File{Path: path})
		if len(after) <= len(before) || !bytes.Equal(after[0], []byte("first")) ||
			!bytes.Equal(after[len(before)], []byte("last")) {
			t.Errorf("read %q, then %q", before, after)
		}
	})
}
