package testkit

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// nobody is the user and group that NonRoot switches to.
const nobody = 65534

var sharedTemp = reachableTemp()

// reachableTemp returns a temporary directory that every user can enter.
func reachableTemp() string {
	for dir := os.TempDir(); os.Geteuid() == 0 && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&0o001 == 0 {
			return "/tmp"
		}
	}
	return os.TempDir()
}

// TempDir is like t.TempDir, but the user of [NonRoot] owns the directory and can
// reach it. The path is short and holds no symbolic link.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(sharedTemp, "sinkguard-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	resolved, err := filepath.EvalSymlinks(dir)
	check(t, err)
	Give(t, resolved)
	return resolved
}

// Give hands dir and everything in it to the user of [NonRoot]. Call it after
// filling a [TempDir] with files that the command must change.
func Give(t testing.TB, dir string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && checkOwner(path) == nil { // even to the same owner, a chown counts as a change
			err = os.Lchown(path, nobody, nobody)
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir { // a running command has removed it
			return nil
		}
		return err
	}))
}

// NonRoot makes cmd run as an ordinary user: uid 65534 when the test runs as
// root, otherwise the current user. Where cmd has no Dir it gets an empty one,
// and where it has no Env it gets that of [Env].
func NonRoot(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if cmd.Dir == "" {
		cmd.Dir = TempDir(t)
	}
	if cmd.Env == nil {
		cmd.Env = Env(t)
	}
	if os.Geteuid() == 0 {
		runAsNobody(cmd)
	}
}

// Env returns this process's environment with an empty home directory, so that a
// command neither reads the developer's config nor writes to their state.
func Env(t testing.TB) []string {
	t.Helper()
	home := TempDir(t)
	return append(os.Environ(), "HOME="+home, "USERPROFILE="+home, "TMPDIR="+sharedTemp,
		"XDG_CONFIG_HOME="+filepath.Join(home, ".config"), "XDG_STATE_HOME="+filepath.Join(home, ".local", "state"),
		"XDG_CACHE_HOME="+filepath.Join(home, ".cache"))
}
