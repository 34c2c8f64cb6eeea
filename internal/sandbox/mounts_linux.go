package sandbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// emptyFile, in a session's directory, stands in for hidden files. It is a regular file
// that nothing writes, so watchers of a hidden file see no events.
const emptyFile = "empty"

// detachedMount is a copy of the mounts at one path, not yet attached to its target.
// Its descriptor closes at exec.
type detachedMount struct {
	fd     int
	target string
}

// arrangeMounts makes the whole file system read-only, which blocks what
// Landlock does not (chmod, utimes, xattr). It then mounts the grants on top,
// and the protected mounts on top of those.
func arrangeMounts(spec *Spec) error {
	// As the working directory, Temp stays in reach once the private /tmp covers it.
	if err := os.Chdir(spec.Temp); err != nil {
		return err
	}
	mounts, err := copyGrants(spec)
	if err := cmp.Or(err, makeFile(emptyFile, 0o444)); err != nil {
		return err
	}
	if err := makeReadOnly("/", unix.AT_RECURSIVE); err != nil {
		return err
	}
	var tops, attached []string
	for _, m := range mounts {
		// A grant beneath a private directory has no mount point there, unless another grant holds it.
		top := PrivateAncestor(m.target)
		if top != "" && !workspace.WithinAny(attached, m.target) && !slices.Contains(spec.Write, filepath.Dir(top)) {
			if top != m.target && !slices.Contains(tops, top) {
				tops = append(tops, top)
				if err := mountEmpty(top); err != nil {
					return err
				}
			}
			if err := m.makeTarget(); err != nil {
				return err
			}
			attached = append(attached, m.target)
		}
		if err := unlessAbsent(m.attach()); err != nil {
			return err
		}
	}
	if isPrivate(spec.Dir) {
		err = os.MkdirAll(spec.Dir, 0o755)
	}
	for _, top := range tops {
		err = cmp.Or(err, makeReadOnly(top, 0))
	}
	return cmp.Or(err, mountExceptions(spec), os.Chdir("/"))
}

// copyGrants copies the mounts of every granted path, outermost first.
func copyGrants(spec *Spec) (mounts []detachedMount, err error) {
	add := func(source, target string, attr uint64) {
		m, copyErr := copyTree(source, target, attr)
		if err = cmp.Or(err, unlessAbsent(copyErr)); copyErr == nil {
			mounts = append(mounts, m)
		}
	}
	for _, dir := range PrivateDirs {
		add(filepath.Base(dir), dir, 0)
	}
	for _, path := range slices.Concat(spec.Read, spec.Sockets) {
		if isPrivate(path) {
			add(path, path, unix.MOUNT_ATTR_RDONLY)
		}
	}
	overlays := map[string]string{}
	for _, layer := range spec.Layers {
		overlays[layer.Path] = layer.merged()
	}
	for _, path := range spec.Write {
		add(cmp.Or(overlays[path], path), path, 0)
	}
	slices.SortStableFunc(mounts, func(a, b detachedMount) int { return len(a.target) - len(b.target) })
	return mounts, err
}

func isPrivate(path string) bool { return workspace.WithinAny(PrivateDirs, path) }

// mountExceptions pins and protects paths, and covers each hidden file with an empty one and
// each hidden directory with a closed one.
func mountExceptions(spec *Spec) (err error) {
	bind := func(source, target string, attr uint64) {
		m, bindErr := copyTree(source, target, attr)
		if bindErr == nil {
			bindErr = cmp.Or(m.attach(), unix.Close(m.fd))
		}
		err = cmp.Or(err, unlessAbsent(bindErr))
	}
	for _, path := range spec.Pin {
		bind(path, path, 0)
	}
	for _, path := range spec.Protect {
		bind(path, path, unix.MOUNT_ATTR_RDONLY)
	}
	// Innermost first, since nothing can be reached through a closed directory.
	for _, path := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(spec.Hide)))) {
		switch info, statErr := os.Lstat(path); {
		case statErr != nil:
			err = cmp.Or(err, unlessAbsent(statErr))
		case info.IsDir():
			err = cmp.Or(err, unlessAbsent(mount("tmpfs", path, unix.MS_RDONLY, "mode=0,size=4k")))
		default:
			bind(emptyFile, path, unix.MOUNT_ATTR_RDONLY)
		}
	}
	return err
}

// mountEmpty mounts a tmpfs at top, to hold the mount points of grants.
func mountEmpty(top string) error {
	if err := makeDir(top); err != nil {
		return err
	}
	return mount("tmpfs", top, unix.MS_NOSUID|unix.MS_NODEV, "mode=0755,size=1m")
}

// makeDir makes a mount point, replacing any link or file that a command left there. It is closed,
// so that a call without the grant does not take it for the real directory, and empty.
func makeDir(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.MkdirAll(path, 0))
}

func makeFile(path string, mode uint32) error {
	if err := unix.Mknod(path, unix.S_IFREG|mode, 0); !os.IsExist(err) {
		return pathError("create", path, err)
	}
	return nil
}

func (m detachedMount) makeTarget() error {
	var stat unix.Stat_t
	if err := unix.Fstat(m.fd, &stat); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return cmp.Or(pathError("stat", m.target, err), makeDir(m.target))
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(m.target), 0o755), makeFile(m.target, 0))
}

func copyTree(source, target string, attr uint64) (detachedMount, error) {
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_SYMLINK_NOFOLLOW
	fd, err := unix.OpenTree(unix.AT_FDCWD, source, flags)
	if err == nil && attr != 0 {
		err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attr})
	}
	return detachedMount{fd, target}, pathError("copy the mount at", source, err)
}

func (m detachedMount) attach() error {
	return pathError("mount", m.target, unix.MoveMount(m.fd, "", unix.AT_FDCWD, m.target, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func makeReadOnly(path string, flags uint) error {
	attr := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	return pathError("mount_setattr", path, unix.MountSetattr(unix.AT_FDCWD, path, flags, attr))
}

func mount(fstype, target string, flags uintptr, options string) error {
	return pathError("mount", target, unix.Mount(fstype, target, fstype, flags, options))
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: path, Err: err}
}

// unlessAbsent returns err, or nil if it says that a path does not exist.
func unlessAbsent(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}
