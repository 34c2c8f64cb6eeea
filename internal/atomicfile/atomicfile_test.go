//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestWrite(t *testing.T) {
	dir := t.TempDir()
	path, other := filepath.Join(dir, "file"), filepath.Join(dir, "other")
	err := errors.Join(os.WriteFile(other, []byte("other"), 0o600), os.Chmod(other, 0o751), os.Symlink(other, path))
	if err != nil {
		t.Fatal(err)
	}
	expect := func(path, content string, mode fs.FileMode) fs.FileInfo {
		t.Helper()
		data, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		info, err := os.Lstat(path)
		if err != nil || string(data) != content || info.Mode() != mode || len(entries) != 2 {
			t.Fatalf("%s holds %q among %v: %v, %v", path, data, entries, info, err)
		}
		return info
	}

	if err := Write(path, []byte("one"), Options{}); err != nil {
		t.Fatal(err)
	}
	expect(path, "one", 0o600)
	like := expect(other, "other", 0o751)

	if err := Write(path, []byte("two"), Options{Like: like, Sync: true}); err != nil {
		t.Fatal(err)
	}
	expect(path, "two", 0o751)

	cancel := func() error { return fs.ErrClosed }
	if err := Write(path, []byte("three"), Options{Before: cancel}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("got %v", err)
	}
	expect(path, "two", 0o751)

	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	if err := root.Symlink(dir, "out"); err != nil || Write("out/file", nil, Options{Root: root}) == nil {
		t.Errorf("a write left its root, or: %v", err)
	}
	expect(path, "two", 0o751)
}
