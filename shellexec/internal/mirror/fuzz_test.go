package mirror

import (
	"strconv"
	"testing"
)

// FuzzLedger holds that any name is read back from its line, and that a line cut
// short claims nothing: the mirror removes the files that it owns.
func FuzzLedger(f *testing.F) {
	for _, name := range []string{"a/b.txt", "dir/", "a\"\n+\"b", "\xff\\"} {
		f.Add(name, uint8(3))
	}
	f.Fuzz(func(t *testing.T, name string, cut uint8) {
		l, line := ledger{owns: map[string]bool{}}, strconv.Quote(name)
		if l.apply("+" + line[:int(cut)%len(line)]); len(l.owns) > 0 {
			t.Errorf("a part of %s claims %v", line, l.owns)
		}
		if l.apply("+" + line + "\n"); !l.owns[name] {
			t.Errorf("%s is not claimed", line)
		}
		if l.apply("-" + line + "\r\n"); len(l.owns) > 0 {
			t.Errorf("%s is not released", line)
		}
		l.apply(name) // any text is a line that can be read or skipped
	})
}
