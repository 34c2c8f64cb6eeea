package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// emptyFile returns a read-only mount of the file that stands in for hidden ones. It is
// a regular file that nothing writes, so watchers of a hidden file see no events.
func emptyFile(temp string) (detachedMount, error) {
	path := filepath.Join(temp, "empty")
	if err := unix.Mknod(path, unix.S_IFREG|0o444, 0); err != nil && !os.IsExist(err) {
		return detachedMount{}, pathError("create", path, err)
	}
	return copyTree(path, "", unix.MOUNT_ATTR_RDONLY)
}

// hide covers each file among paths with empty, and each directory with a closed one.
func hide(paths []string, empty detachedMount) error {
	var dirs []string
	for _, path := range paths {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
		case info.IsDir():
			dirs = append(dirs, path)
		case empty.target != "":
			err = bind(empty.target, path, 0)
		default:
			if err = (detachedMount{empty.fd, path}).attach(); err == nil {
				empty.target = path
			}
		}
		if err != nil && !absent(err) {
			return err
		}
	}
	// Innermost first, since nothing can be reached through a closed directory.
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, dir := range dirs {
		if err := mount("tmpfs", dir, unix.MS_RDONLY, "mode=0,size=4k"); err != nil && !absent(err) {
			return err
		}
	}
	return nil
}
