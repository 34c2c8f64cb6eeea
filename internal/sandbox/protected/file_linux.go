package protected

import (
	"os"

	"golang.org/x/sys/unix"
)

// hold opens a file only to see where it goes.
func hold(path string) (*os.File, error) { return os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0) }

func hasHardLinks(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1
}
