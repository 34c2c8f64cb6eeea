//go:build unix

package mirror

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestLinksAndPipesAreNeverOpened(t *testing.T) {
	m, outside := New(t.TempDir(), 0), t.TempDir()
	put(t, m, "swapped", false, "1")
	must(t, os.Remove(filepath.Join(m.dir, "swapped")))
	must(t, os.WriteFile(filepath.Join(m.dir, "target"), nil, 0o600))
	must(t, os.Symlink("target", filepath.Join(m.dir, "swapped")))
	must(t, os.Symlink(outside, filepath.Join(m.dir, "directory")))
	must(t, os.Symlink(filepath.Join(outside, "new"), filepath.Join(m.dir, "dangling")))
	must(t, syscall.Mkfifo(filepath.Join(m.dir, "pipe"), 0o600))
	for _, name := range []string{"swapped", "directory/x", "dangling", "pipe"} {
		put(t, m, name, false, "text")
		want(t, m, displacedDir+"/"+name, "text")
	}
	want(t, m, "target", "")

	for _, name := range []string{".", ownDir, lockName, stateName, ledgerName} {
		m := New(filepath.Join(t.TempDir(), "m"), 0)
		link := filepath.Join(m.dir, name)
		must(t, os.MkdirAll(filepath.Dir(link), 0o700))
		must(t, os.Symlink(outside, link))
		if err := write(m, "a", false, ""); err == nil {
			t.Errorf("%s was followed", name)
		}
	}
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("wrote %v outside the mirror", left)
	}
}

// The test runs again in a mount namespace, where it fills a small tmpfs.
func TestAFullDiskRefusesEvenAnAppend(t *testing.T) {
	dir := os.Getenv("MIRROR_TEST_DISK")
	if dir == "" {
		mount := []string{"-rm", "sh", "-c", `mount -t tmpfs -o size=128k none "$0" && MIRROR_TEST_DISK=$0 exec "$@"`,
			t.TempDir()}
		if out, err := exec.Command("unshare", append(mount, "true")...).CombinedOutput(); err != nil {
			t.Skipf("cannot mount a tmpfs: %v: %s", err, out)
		}
		if out, err := exec.Command("unshare",
			append(mount, os.Args[0], "-test.run=^"+t.Name()+"$")...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	m, filler := New(filepath.Join(dir, "m"), 0), filepath.Join(dir, "filler")
	put(t, m, "a", false, "1")
	_ = os.WriteFile(filler, make([]byte, 1<<20), 0o600)
	for _, overwrite := range []bool{false, true} {
		if err := write(m, "a", overwrite, ""); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("overwrite %t: err = %v", overwrite, err)
		}
	}
	must(t, os.Remove(filler))
	put(t, m, "a", false, "2")
	want(t, m, "a", "12")
}
