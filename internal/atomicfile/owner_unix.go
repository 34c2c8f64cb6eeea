//go:build linux || darwin

package atomicfile

import (
	"maps"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// copyOwner gives file the user and group of like, and reports whether it could.
func copyOwner(file *os.File, like os.FileInfo) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	have, want := info.Sys().(*syscall.Stat_t), like.Sys().(*syscall.Stat_t)
	// Some file systems refuse even a chown that changes nothing.
	return have.Uid == want.Uid && have.Gid == want.Gid || file.Chown(int(want.Uid), int(want.Gid)) == nil
}

// canReplace reports whether path has no other link, and the same extended attributes as draft.
// On Linux, an access control list is one of them.
func canReplace(draft, path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Nlink <= 1 && maps.Equal(attributes(draft), attributes(path))
}

func attributes(path string) map[string]string {
	values, buffer := map[string]string{}, make([]byte, 64<<10)
	n, _ := unix.Listxattr(path, buffer) // the file system may have none
	for name := range strings.SplitSeq(string(buffer[:max(n, 0)]), "\x00") {
		n, _ = unix.Getxattr(path, name, buffer)
		values[name] = string(buffer[:max(n, 0)])
	}
	return values
}
