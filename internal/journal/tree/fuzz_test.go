package tree

import (
	"maps"
	"os"
	"testing"
)

// FuzzIndex holds that a frame of the index is refused, or gives entries that
// can be walked and that are stored again without change.
func FuzzIndex(f *testing.F) {
	sample, err := os.ReadFile("../testdata/v1/index")
	if err != nil {
		f.Fatal(err)
	}
	const logHead = 16
	f.Add(sample[logHead:])
	f.Add(Encode(Encode(nil, "a", Entry{Kind: Dir}), "a/b", Entry{Kind: Dir, Mode: 0o755}))
	f.Add(Encode(Encode(nil, ".", Entry{Kind: Dir}), "./.", Entry{Kind: Dir}))
	f.Fuzz(func(t *testing.T, frame []byte) {
		first, second := &Index{dirs: map[string]map[string]*Entry{}}, &Index{dirs: map[string]map[string]*Entry{}}
		if first.decode(frame) != nil {
			return
		}
		var stored []byte
		seen := 0
		for path, e := range first.Beneath("") {
			if seen++; seen > first.count {
				t.Fatalf("the walk comes to more than the %d entries, at %q", first.count, path)
			}
			stored = Encode(stored, path, e)
		}
		if err := second.decode(stored); err != nil ||
			!maps.Equal(maps.Collect(first.Beneath("")), maps.Collect(second.Beneath(""))) {
			t.Errorf("the entries changed when stored again: %v", err)
		}
	})
}
