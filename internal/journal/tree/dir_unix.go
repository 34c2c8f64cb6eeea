//go:build unix

package tree

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A dir is an open directory. Its methods take single names and follow no link.
type dir int

// outside is where the root's absolute path is looked up.
const outside dir = unix.AT_FDCWD

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (d dir) open(name string, flags int) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(int(d), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0o600)
		return err
	})
	return fd, err
}

func (d dir) openDir(name string) (dir, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	return dir(fd), err
}

func (d dir) openFile(name string) (*os.File, Entry, error) {
	fd, err := d.open(name, unix.O_RDONLY)
	if err != nil {
		return nil, Entry{}, err
	}
	e, err := dir(fd).stat()
	if err != nil || e.Kind != File {
		dir(fd).close()
		return nil, e, errors.Join(err, unix.ENOENT)
	}
	return os.NewFile(uintptr(fd), name), e, nil
}

func (d dir) create(name string) (*os.File, error) {
	fd, err := d.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (d dir) close() { _ = unix.Close(int(d)) }

func (d dir) names(limit int) (names []string, err error) {
	buf := make([]byte, 8<<10)
	for len(names) <= limit {
		var n int
		if err := retry(func() error { n, err = unix.ReadDirent(int(d), buf); return err }); err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
	return names, nil
}

func (d dir) stat() (Entry, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstat(int(d), &st) })
	return entryOf(&st), err
}

func (d dir) lstat(name string) (Entry, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return entryOf(&st), err
}

func entryOf(st *unix.Stat_t) Entry {
	e := Entry{
		Kind: Special, Mode: uint32(st.Mode) & 0o7777, //nolint:unconvert,nolintlint // 16 bits on darwin
		UID: st.Uid, GID: st.Gid,
		Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino,
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Kind, e.Shared = File, st.Nlink > 1
	case unix.S_IFDIR:
		e.Kind = Dir
	case unix.S_IFLNK:
		e.Kind = Link
	}
	return e
}

func (d dir) readlink(name string) (string, error) {
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(d), name, buf)
	return string(buf[:max(n, 0)]), err
}

func (d dir) mkdir(name string) error           { return unix.Mkdirat(int(d), name, 0o700) }
func (d dir) symlink(target, name string) error { return unix.Symlinkat(target, int(d), name) }
func (d dir) unlink(name string) error          { return unix.Unlinkat(int(d), name, 0) }
func (d dir) rmdir(name string) error           { return unix.Unlinkat(int(d), name, unix.AT_REMOVEDIR) }
func (d dir) setMode(mode uint32) error         { return unix.Fchmod(int(d), mode) }

func (d dir) rename(name string, to dir, newName string) error {
	return unix.Renameat(int(d), name, int(to), newName)
}

func (d dir) link(name string, to dir, newName string) error {
	return unix.Linkat(int(d), name, int(to), newName, 0)
}

func (d dir) chown(name string, uid, gid uint32) error {
	return unix.Fchownat(int(d), name, int(uid), int(gid), unix.AT_SYMLINK_NOFOLLOW)
}

func (d dir) setTime(name string, nanoseconds int64) error {
	t := unix.NsecToTimespec(nanoseconds)
	return unix.UtimesNanoAt(int(d), name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
}

func (d dir) chmod(name string, mode uint32) error {
	err := unix.Fchmodat(int(d), name, mode, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return d.chmodByHandle(name, mode, err)
	}
	return nil
}

// gone reports whether an error means that the name now holds nothing, or something else.
func gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENXIO)
}
