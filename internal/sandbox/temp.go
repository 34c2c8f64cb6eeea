package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// TempPattern is the name of a session's folder, as a glob.
const TempPattern = "sinkguard-session-*"

// NewTemp makes a session's folder in parent.
func NewTemp(parent string) (string, error) {
	temp, err := os.MkdirTemp(parent, TempPattern)
	if err != nil {
		return "", err
	}
	for _, dir := range Private {
		if err := os.Mkdir(filepath.Join(temp, filepath.Base(dir)), 0o700); err != nil {
			return "", errors.Join(err, RemoveTemp(temp))
		}
	}
	return temp, nil
}

// RemoveTemp removes a session's folder, with any read-only folders in it.
func RemoveTemp(temp string) error {
	if os.RemoveAll(temp) == nil {
		return nil
	}
	root, err := os.OpenRoot(temp)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700) // RemoveAll reports what still stands in the way
		}
		return nil
	})
	return os.RemoveAll(temp)
}

// Scaffold returns the entry of a private folder that leads to path, or "" for
// a path that is not beneath one. In the Namespaces tier, such a folder above
// a grant is read-only and holds nothing but the way to the grants.
func Scaffold(path string) string {
	for _, dir := range Private {
		if rest, ok := strings.CutPrefix(path, dir+"/"); ok {
			first, _, _ := strings.Cut(rest, "/")
			return dir + "/" + first
		}
	}
	return ""
}
