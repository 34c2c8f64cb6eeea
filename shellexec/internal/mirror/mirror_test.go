package mirror

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, m *Mirror, rel string, overwrite bool, text string) {
	t.Helper()
	if err := write(m, rel, overwrite, text); err != nil {
		t.Error(err)
	}
}

func write(m *Mirror, rel string, overwrite bool, text string) error {
	return m.Record("/w", "id1", false).Content("/w/"+rel, []byte(text), overwrite)
}

var separator = regexp.MustCompile(`(?m)^--- sinkguard:overwrite ts=\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ record_id=\w+ ---$`)

// want checks the one file that pattern matches. SEP stands for a separator.
func want(t *testing.T, m *Mirror, pattern, text string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(m.dir, pattern))
	if len(paths) != 1 {
		t.Fatalf("%s matches %q", pattern, paths)
	}
	data, err := os.ReadFile(paths[0])
	if got := separator.ReplaceAllString(string(data), "SEP"); got != text || err != nil {
		t.Errorf("%s holds %.200q (%v), want %.200q", pattern, got, err, text)
	}
}

func TestOverwritesAreSeparatedAndAppendsAreNot(t *testing.T) {
	m := New(filepath.Join(t.TempDir(), "a", "mirror"), 0)
	put(t, m, "src/out.txt", true, "one")
	put(t, m, "src/out.txt", false, " more")
	put(t, m, "src/out.txt", true, "two\n")
	put(t, m, "src/out.txt", true, "")
	want(t, m, "src/out.txt", "SEP\none more\nSEP\ntwo\nSEP\n")
	must(t, filepath.Walk(m.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}

func TestANameMayChangeBetweenFileAndDir(t *testing.T) {
	m := New(t.TempDir(), 0)
	long := strings.Repeat("n", 255)
	put(t, m, long, false, "file")
	put(t, m, long+"/sub/"+long, false, "inner")
	want(t, m, long+"/sub/"+long, "inner")
	want(t, m, oldDir+"/*/"+long, "file")
	put(t, m, long, false, "file again")
	want(t, m, long, "file again")
	want(t, m, oldDir+"/*/"+long+"/sub/"+long, "inner")
}

func TestItsOwnNamesCanBeMirrored(t *testing.T) {
	m := New(t.TempDir(), 0)
	put(t, m, stateName, false, "sinkguard-mirror 9")
	put(t, m, "x", false, "x")
	want(t, m, displacedDir+"/"+stateName, "sinkguard-mirror 9")
}

func TestBadNamesAreRefused(t *testing.T) {
	m := New(t.TempDir(), 0)
	for _, rel := range []string{"", ".", "a/..", "../x", "/x"} {
		if err := write(m, rel, true, ""); err == nil {
			t.Errorf("%q was accepted", rel)
		}
	}
}

// endless reads as x's, and remembers how far it was read.
type endless struct{ reached int64 }

func (r *endless) ReadAt(p []byte, off int64) (int, error) {
	r.reached = off + int64(len(p))
	return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
}

func TestLargeWritesAreCutAndMarked(t *testing.T) {
	m := New(t.TempDir(), 200_000)
	kept := strings.Repeat("x", 100_000)
	put(t, m, "streamed", false, kept+"lost")
	want(t, m, "streamed", kept+"\n--- sinkguard:cut record_id=id1 kept=100000 size=100004 ---\n")

	e, err := m.Record("/w", "id2", false).begin("/w/copied", false)
	must(t, err)
	var source endless
	must(t, e.add(&source, 7, 1<<40))
	must(t, e.end())
	want(t, m, "copied", kept+"\n--- sinkguard:cut record_id=id2 kept=100000 size=1099511627776 ---\n")
	if source.reached != 100_007 {
		t.Errorf("read up to %d", source.reached)
	}

	e, err = m.Record("/w", "id3", true).begin("/w/confirmed", false)
	must(t, err)
	must(t, e.add(&source, 0, 300_000))
	must(t, e.end())
	want(t, m, "confirmed", kept+kept+kept)
}

func totalSize(t *testing.T, dir string) (size int64) {
	must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestTheOldestIsDroppedAndOtherFilesStay(t *testing.T) {
	const limit = 256 << 10
	m := New(t.TempDir(), limit)
	past := time.Now().Add(-time.Hour)
	mine := func(name string) {
		must(t, os.WriteFile(filepath.Join(m.dir, name), []byte("mine"), 0o600))
		must(t, os.Chtimes(filepath.Join(m.dir, name), past, past))
	}
	mine("notes")
	put(t, m, "notes", true, "the model's")
	want(t, m, displacedDir+"/notes", "SEP\nthe model's")
	put(t, m, "first/a", false, "a")
	put(t, m, "shared/a", false, "a")
	mine("shared/added")
	must(t, os.Chtimes(filepath.Join(m.dir, "first/a"), past, past))

	chunk := strings.Repeat("x", 10_000)
	for i := range 100 {
		put(t, m, "hot", false, chunk)
		put(t, m, fmt.Sprint("many/", i), false, chunk)
		if size := totalSize(t, m.dir); size > limit {
			t.Fatalf("%d bytes after %d rounds", size, i)
		}
	}
	want(t, m, "many/99", chunk)
	want(t, m, "notes", "mine")
	want(t, m, "shared/added", "mine")
	if _, err := os.Stat(filepath.Join(m.dir, "first")); err == nil {
		t.Error("the oldest file's directory was kept")
	}
}

// Each Mirror has its own lock and memory, as separate processes do.
func TestWritersShareOneMirror(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			m := New(dir, 0)
			for i := range 50 {
				put(t, m, fmt.Sprint("d/", i%10), false, "line\n")
			}
		})
	}
	wg.Wait()
	for i := range 10 {
		want(t, New(dir, 0), fmt.Sprint("d/", i), strings.Repeat("line\n", 20))
	}
}

func TestItSurvivesRemovalAndDamage(t *testing.T) {
	m := New(filepath.Join(t.TempDir(), "m"), 0)
	put(t, m, "a", false, "1")
	must(t, os.RemoveAll(m.dir))
	put(t, m, "a", false, "2")
	must(t, os.WriteFile(filepath.Join(m.dir, stateName), []byte("junk"), 0o600))
	must(t, os.WriteFile(filepath.Join(m.dir, ledgerName), []byte("+\"a\"\n+\"to"), 0o600))
	put(t, m, "a", false, "3")
	want(t, m, "a", "23")
}

func TestALaterFormatIsLeftAlone(t *testing.T) {
	m := New(t.TempDir(), 0)
	put(t, m, "a", false, "1")
	must(t, os.WriteFile(filepath.Join(m.dir, stateName), []byte("sinkguard-mirror 2 other\n"), 0o600))
	if err := write(m, "a", true, ""); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("err = %v", err)
	}
	want(t, m, stateName, "sinkguard-mirror 2 other\n")
}

func BenchmarkSmallAppend(b *testing.B) {
	m := New(b.TempDir(), 0)
	for b.Loop() {
		put(b, m, "logs/out.txt", false, "one line\n")
	}
}

// Every later version must open testdata/v1 as it is.
func TestTheStoredSampleIsContinued(t *testing.T) {
	m := New(t.TempDir(), 0)
	must(t, os.CopyFS(m.dir, os.DirFS("testdata/v1")))
	put(t, m, "notes/todo.txt", true, "three\n")
	want(t, m, "notes/todo.txt", "SEP\none\nSEP\ntwo\nSEP\nthree\n")
	want(t, m, oldDir+"/*/notes", "SEP\nonce a file\n")
}
