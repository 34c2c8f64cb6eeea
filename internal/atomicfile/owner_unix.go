//go:build unix

package atomicfile

import (
	"os"
	"syscall"
)

func copyOwner(file *os.File, like os.FileInfo) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	have, want := info.Sys().(*syscall.Stat_t), like.Sys().(*syscall.Stat_t)
	if have.Uid == want.Uid && have.Gid == want.Gid {
		return nil // some file systems refuse even a chown that changes nothing
	}
	return file.Chown(int(want.Uid), int(want.Gid))
}
