package workspace

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40 // as many as the kernel follows
)

// Resolve returns the clean, absolute path that opening path would reach. It
// follows symlinks, dangling ones too, as far as the path exists, and applies
// ".." after them, as the kernel does.
func Resolve(path string) string { return resolve(path, func(string) {}) }

// Enters reports whether the way to path leads into dir, even if a link there
// leads out again. Whoever can write dir decides where such a path ends.
func Enters(dir, path string) (enters bool) {
	resolve(path, func(step string) { enters = enters || Within(dir, step) })
	return enters
}

// FollowsLinkIn reports whether the way to path takes a symlink that lies in one of dirs, which are resolved.
func FollowsLinkIn(dirs []string, path string) (follows bool) {
	resolve(path, func(step string) {
		_, err := os.Readlink(step)
		follows = follows || err == nil && WithinAny(dirs, step)
	})
	return follows
}

func resolve(path string, visit func(step string)) string {
	if !filepath.IsAbs(path) {
		if dir, err := os.Getwd(); err == nil {
			path = dir + separator + path
		}
	}
	volume := filepath.VolumeName(path)
	done, todo := volume+separator, filepath.FromSlash(path[len(volume):])
	for links := 0; todo != ""; {
		var name string
		name, todo, _ = strings.Cut(todo, separator)
		next := filepath.Join(done, name)
		visit(next)
		if name != "" && links < maxLinks {
			if target, err := os.Readlink(next); err == nil {
				links++
				if filepath.IsAbs(target) {
					done = filepath.VolumeName(target) + separator
				}
				todo = target[len(filepath.VolumeName(target)):] + separator + todo
				continue
			}
		}
		done = next
	}
	return done
}

// Within reports whether path is dir or beneath it. Both must be clean. Nothing is within "".
func Within(dir, path string) bool {
	_, ok := Rel(dir, path)
	return ok
}

// WithinAny reports whether path is [Within] one of dirs.
func WithinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(dir, path) })
}

// HasPart reports whether one of names is a part of a slash-separated path.
func HasPart(path string, names []string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return slices.Contains(names, part) })
}

// Exists reports whether there is an entry at path, which may be a dangling symlink.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Rel returns path relative to dir, with slashes, if it is within dir.
func Rel(dir, path string) (string, bool) {
	if path == dir {
		return ".", dir != ""
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, separator))
	if !ok || dir == "" || !strings.HasPrefix(rest, separator) {
		return "", false
	}
	return filepath.ToSlash(rest[1:]), true
}

// HoldsHome reports whether a resolved path is the home directory or above it, and
// so can never be a workspace. The top of a volume counts, home or no home.
func HoldsHome(dir string) bool {
	home, err := ExpandHome("~")
	return dir == filepath.Dir(dir) || err == nil && Within(dir, Resolve(home))
}

// Abs expands a leading ~ and makes a relative path start at root.
func Abs(root, path string) string {
	if expanded, err := ExpandHome(path); err == nil {
		path = expanded
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(root, path)
}

// ReadRegular reads the start of a file that commands may have put there: nothing
// of a fifo or a device, or after an error.
func ReadRegular(file string, limit int64) []byte {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a fifo since
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return data
}
