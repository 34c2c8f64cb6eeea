package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// TempPattern is the name of a session's directory, as a glob.
	TempPattern = "sinkguard-session-*"
	// ownerFile, in a session's directory, is locked by the process that made it.
	ownerFile = "owner"
)

var (
	// PrivateDirs lists the directories that the Namespaces tier replaces with
	// subdirectories of Spec.Temp that have the same base name.
	PrivateDirs = []string{"/tmp", "/dev/shm"}

	ownerLocks sync.Map // a *flock.Flock for each of this process's directories
	sweepOnce  sync.Once
)

// TempParent returns the directory for [NewTemp].
func (t Tier) TempParent() string {
	if t == Seatbelt && runtime.GOOS == "darwin" {
		return "/private/tmp" // beneath the usual TMPDIR, a socket's path would pass its limit of 104 bytes
	}
	return workspace.Resolve(os.TempDir())
}

// TempDir returns the temp directory of a session as its commands see it.
func (t Tier) TempDir(temp string) string {
	if t == Namespaces {
		return "/tmp"
	}
	return filepath.Join(temp, "tmp")
}

// NewTemp makes a session's directory in parent. The first call also removes
// those whose process was killed together with its supervisor.
func NewTemp(parent string) (string, error) {
	sweepOnce.Do(func() { removeAbandoned(cmp.Or(parent, os.TempDir())) })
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

// LeaveTemp gives up a directory that other processes still use. A later start removes it once it is a month old.
func LeaveTemp(temp string) {
	_ = os.Remove(filepath.Join(temp, ownerFile))
	if lock, ours := ownerLocks.LoadAndDelete(temp); ours {
		_ = lock.(*flock.Flock).Unlock()
	}
}

func removeAbandoned(parent string) {
	const unlockedAge = 30 * 24 * time.Hour // the first release locked nothing
	names, _ := fs.Glob(os.DirFS(parent), TempPattern)
	for _, name := range names {
		temp := filepath.Join(parent, name)
		info, err := os.Lstat(temp)
		if err != nil || !info.IsDir() {
			continue
		}
		lock := flock.New(filepath.Join(temp, ownerFile), flock.SetFlag(os.O_RDONLY|syscall.O_NONBLOCK))
		free, err := lock.TryLock()
		if free || errors.Is(err, fs.ErrNotExist) && time.Since(info.ModTime()) > unlockedAge {
			_ = RemoveTemp(temp) // the next start tries again
		}
		_ = lock.Unlock()
	}
}

// RemoveTemp removes a session's directory, with any read-only directories in it.
func RemoveTemp(temp string) error {
	if lock, ours := ownerLocks.LoadAndDelete(temp); ours {
		defer func() { _ = lock.(*flock.Flock).Unlock() }()
	}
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
