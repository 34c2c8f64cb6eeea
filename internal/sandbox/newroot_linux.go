package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// keepOnly replaces the root directory with one that holds only paths, mounted as they are now,
// the directories and symlinks that lead to them, and workDir. It does Landlock's work at ABI 1,
// where any Landlock ruleset forbids renaming a file into another directory.
func keepOnly(paths []string, workDir string) error {
	const root = "/proc" // any directory will do, once its mounts have been copied
	for i, path := range paths {
		paths[i] = workspace.Resolve(path)
	}
	slices.Sort(paths)
	var mounts []detachedMount
	links := map[string]string{"/dev/ptmx": "pts/ptmx"} // the device finds its terminals only through its own mount
	listed := map[string]bool{}
	for _, path := range paths {
		if path == "/" {
			return nil
		}
		if slices.ContainsFunc(mounts, func(m detachedMount) bool { return workspace.Within(m.target, root+path) }) {
			continue
		}
		m, err := copyTree(path, root+path, 0)
		if unlessAbsent(err) != nil && !errors.Is(err, unix.EACCES) {
			return err
		} else if err != nil {
			continue
		}
		mounts = append(mounts, m)
		for dir := filepath.Dir(path); !listed[dir]; dir = filepath.Dir(dir) {
			listed[dir] = true
			entries, _ := os.ReadDir(dir) // what cannot be listed has no links to keep
			for _, entry := range entries {
				if link := filepath.Join(dir, entry.Name()); entry.Type() == os.ModeSymlink {
					links[link], _ = os.Readlink(link)
				}
			}
		}
	}
	if err := mountEmpty(root); err != nil {
		return err
	}
	for _, m := range mounts {
		if err := errors.Join(m.makeTarget(), m.attach()); err != nil {
			return err
		}
	}
	for link, text := range links {
		_ = os.Symlink(text, root+link) // it may have vanished meanwhile
	}
	if err := errors.Join(os.MkdirAll(root+workDir, 0o755), makeReadOnly(root, 0), os.Chdir(root)); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return errors.Join(os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH)), os.Chdir("/"))
}
