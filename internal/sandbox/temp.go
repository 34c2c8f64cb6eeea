package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// TempPattern is the name of a session's directory, as a glob.
const TempPattern = "sinkguard-session-*"

// ownerFile, in a session's directory, is locked by the process that made it.
const ownerFile = "owner"

var (
	ownerLocks sync.Map // a *flock.Flock for each of this process's directories
	sweepOnce  sync.Once
)

// NewTemp makes a session's directory in parent. The first call also removes
// those whose process was killed together with its supervisor.
func NewTemp(parent string) (string, error) {
	sweepOnce.Do(func() { removeAbandoned(cmp.Or(parent, os.TempDir())) })
	for temp, lock := range ownerLocks.Range {
		if _, err := os.Lstat(temp.(string)); err != nil {
			ownerLocks.Delete(temp)
			_ = lock.(*flock.Flock).Unlock()
		}
	}
	temp, err := os.MkdirTemp(parent, TempPattern)
	if err != nil {
		return "", err
	}
	// It gets its name once it is locked. Without one, the directory only stays longer after a crash.
	if lock := flock.New(filepath.Join(temp, "new")); lock.Lock() == nil {
		ownerLocks.Store(temp, lock)
		_ = os.Rename(lock.Path(), filepath.Join(temp, ownerFile))
	}
	for _, dir := range PrivateDirs {
		if err := os.Mkdir(filepath.Join(temp, filepath.Base(dir)), 0o700); err != nil {
			return "", errors.Join(err, RemoveTemp(temp))
		}
	}
	return temp, nil
}

func removeAbandoned(parent string) {
	const unlockedAge = 30 * 24 * time.Hour // the first release locked nothing
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if match, _ := filepath.Match(TempPattern, entry.Name()); !match || !entry.IsDir() {
			continue
		}
		temp := filepath.Join(parent, entry.Name())
		lock := flock.New(filepath.Join(temp, ownerFile), flock.SetFlag(os.O_RDONLY|syscall.O_NONBLOCK))
		free, err := lock.TryLock()
		info, _ := entry.Info()
		if free || errors.Is(err, fs.ErrNotExist) && info != nil && time.Since(info.ModTime()) > unlockedAge {
			_ = RemoveTemp(temp) // the next start tries again
		}
		_ = lock.Unlock()
	}
}

// RemoveTemp removes a session's directory, with any read-only directories in it.
func RemoveTemp(temp string) error {
	if os.RemoveAll(temp) == nil {
		return nil
	}
	unlock(temp)
	return os.RemoveAll(temp)
}

// unlock lets the owner enter and change every directory in dir, as far as it can.
func unlock(dir string) {
	_ = os.Chmod(dir, 0o700)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
}

// PrivateAncestor returns "/tmp/a" for "/tmp/a/b/c", and "" for a path that is not
// beneath one of [PrivateDirs]. If path is granted, the Namespaces tier mounts a
// read-only tmpfs there that holds only the mount points of grants.
func PrivateAncestor(path string) string {
	for _, dir := range PrivateDirs {
		if rest, ok := strings.CutPrefix(path, dir+"/"); ok {
			first, _, _ := strings.Cut(rest, "/")
			return dir + "/" + first
		}
	}
	return ""
}
