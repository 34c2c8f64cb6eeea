package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// TempPattern is the name of a session's directory, as a glob.
const TempPattern = "sinkguard-session-*"

// NewTemp makes a session's directory in parent.
func NewTemp(parent string) (string, error) {
	temp, err := os.MkdirTemp(parent, TempPattern)
	if err != nil {
		return "", err
	}
	for _, dir := range PrivateDirs {
		if err := os.Mkdir(filepath.Join(temp, filepath.Base(dir)), 0o700); err != nil {
			return "", errors.Join(err, RemoveTemp(temp))
		}
	}
	return temp, nil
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
