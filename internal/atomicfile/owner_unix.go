//go:build linux || darwin

package atomicfile

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// imitate gives file the owner of the one at path, and reports whether it can then replace that with no loss.
// On Linux, an access control list is an extended attribute.
func imitate(file *os.File, path string, like os.FileInfo) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	have, want := info.Sys().(*syscall.Stat_t), like.Sys().(*syscall.Stat_t)
	if have.Uid != want.Uid || have.Gid != want.Gid { // some file systems refuse even a chown that changes nothing
		err = file.Chown(int(want.Uid), int(want.Gid))
	}
	oldAttributes, _ := unix.Listxattr(path, nil) // the size of their names
	newAttributes, _ := unix.Listxattr(file.Name(), nil)
	return err == nil && want.Nlink <= 1 && oldAttributes == newAttributes
}
