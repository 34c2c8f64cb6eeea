package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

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
	mounts, err := copyGrants(spec)
	if err != nil {
		return err
	}
	empty, err := emptyFile(spec.Temp)
	if err != nil {
		return err
	}
	if err := setAttr("/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY); err != nil {
		return err
	}
	var ancestors []string
	for _, t := range mounts {
		top := PrivateAncestor(t.target)
		if top != "" && !covered(mounts, t.target) && !slices.Contains(spec.Write, filepath.Dir(top)) {
			if top != t.target && !slices.Contains(ancestors, top) {
				ancestors = append(ancestors, top)
				if err := mountEmpty(top); err != nil {
					return err
				}
			}
			if err := t.makeTarget(); err != nil {
				return err
			}
		}
		if err := t.attach(); err != nil && !absent(err) {
			return err
		}
	}
	for _, top := range ancestors {
		if err := setAttr(top, 0, unix.MOUNT_ATTR_RDONLY); err != nil {
			return err
		}
	}
	if err := mountProtected(spec); err != nil {
		return err
	}
	return hide(spec.Hide, empty)
}

// copyGrants copies the mounts of every granted path, outermost first.
func copyGrants(spec *Spec) ([]detachedMount, error) {
	var mounts []detachedMount
	add := func(source, target string, attr uint64) error {
		t, err := copyTree(source, target, attr)
		if err == nil {
			mounts = append(mounts, t)
		} else if absent(err) {
			return nil
		}
		return err
	}
	var errs []error
	for _, dir := range PrivateDirs {
		errs = append(errs, add(filepath.Join(spec.Temp, filepath.Base(dir)), dir, 0))
	}
	for _, path := range slices.Concat(spec.Read, spec.Sockets) {
		if PrivateAncestor(path) != "" || slices.Contains(PrivateDirs, path) {
			errs = append(errs, add(path, path, unix.MOUNT_ATTR_RDONLY))
		}
	}
	for _, path := range spec.Write {
		errs = append(errs, add(spec.source(path), path, 0))
	}
	slices.SortStableFunc(mounts, func(a, b detachedMount) int { return cmp.Compare(len(a.target), len(b.target)) })
	return mounts, errors.Join(errs...)
}

// covered reports whether path lies inside another grant beneath a private directory.
func covered(mounts []detachedMount, path string) bool {
	return slices.ContainsFunc(mounts, func(t detachedMount) bool {
		return t.target != path && PrivateAncestor(t.target) != "" && workspace.Within(t.target, path)
	})
}

// mountEmpty mounts a tmpfs at top, to hold the mount points of grants.
func mountEmpty(top string) error {
	if err := makeDir(top); err != nil {
		return err
	}
	return mount("tmpfs", top, unix.MS_NOSUID|unix.MS_NODEV, "mode=0755,size=1m")
}

// makeDir makes a directory, replacing any link or file that a command left there.
func makeDir(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return os.MkdirAll(path, 0o755)
}

func (t detachedMount) makeTarget() error {
	var stat unix.Stat_t
	if err := unix.Fstat(t.fd, &stat); err != nil {
		return pathError("stat", t.target, err)
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return makeDir(t.target)
	}
	if err := os.MkdirAll(filepath.Dir(t.target), 0o755); err != nil {
		return err
	}
	if err := unix.Mknod(t.target, unix.S_IFREG|0o600, 0); !errors.Is(err, fs.ErrExist) {
		return pathError("create", t.target, err)
	}
	return nil
}

func mountProtected(spec *Spec) error {
	for _, step := range []struct {
		paths []string
		apply func(path string) error
	}{
		{spec.Pin, func(path string) error { return bind(path, path, 0) }},
		{spec.Protect, func(path string) error { return bind(path, path, unix.MOUNT_ATTR_RDONLY) }},
	} {
		for _, path := range step.paths {
			if err := step.apply(path); err != nil && !absent(err) {
				return err
			}
		}
	}
	return nil
}

func bind(source, target string, attr uint64) error {
	t, err := copyTree(source, target, attr)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(t.fd) }()
	return t.attach()
}

func copyTree(source, target string, attr uint64) (detachedMount, error) {
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_SYMLINK_NOFOLLOW
	fd, err := unix.OpenTree(unix.AT_FDCWD, source, flags)
	if err == nil && attr != 0 {
		err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attr})
	}
	return detachedMount{fd, target}, pathError("copy the mount at", source, err)
}

func (t detachedMount) attach() error {
	return pathError("mount", t.target, unix.MoveMount(t.fd, "", unix.AT_FDCWD, t.target, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func setAttr(path string, flags uint, attr uint64) error {
	return pathError("mount_setattr", path, unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: attr}))
}

func absent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
}
