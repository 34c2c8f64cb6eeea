package intercept

import (
	"cmp"
	"errors"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxLinks = 40           // as many as the kernel follows
	deleted  = " (deleted)" // ends the text of a link in /proc whose file was removed
)

// A view resolves paths as the processes of one mount namespace do.
type view struct {
	root     *os.File // the top of the namespace, taken from the first caller
	chrooted bool     // some process may have another root
}

// A target is a path as a system call gives it, and where that leads.
type target struct {
	dirFD  int32
	name   string // if empty, dirFD itself is meant
	slash  string // what was cut from the end of name
	follow bool   // a symlink at the end is followed
	inRoot bool   // dirFD counts as the root, as with RESOLVE_IN_ROOT

	// resolve sets the rest.
	path   string // empty for a descriptor of something with no path, such as a pipe
	exists bool
	stat   unix.Stat_t
	// broken is the kernel's error if it would not get as far as path, as with "missing/../f".
	broken error
	// unlinked is set if the file has no name. It is the link in /proc by which the caller itself
	// must hold the file: the sandbox would not let it follow the links of a process outside.
	unlinked string
}

func (t *target) is(kind uint32) bool { return t.exists && t.stat.Mode&unix.S_IFMT == kind }

// attach takes the view's root from p, unless it has one.
func (v *view) attach(p Process) (err error) {
	if v.root == nil {
		v.root, err = os.OpenFile(p.entry("root"), unix.O_PATH, 0)
	}
	return err
}

func (v *view) close() { _ = v.root.Close() }

// open opens an absolute path in which there is no symlink.
func (v *view) open(name string, flags int, mode uint32) (int, error) {
	return unix.Openat2(int(v.root.Fd()), "."+name, &unix.OpenHow{
		Flags: uint64(flags | unix.O_CLOEXEC), Mode: uint64(mode), Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

// resolve walks a path one name at a time. The kernel cannot do that for us: it
// would take /proc/self to mean this process, and it stops at what is missing.
func (v *view) resolve(p Process, t *target) error {
	root, start, err := v.startOf(p, t)
	if err != nil || !path.IsAbs(start) || v.direct(start, t) {
		return err
	}
	t.path = start
	held := p.descriptor(t.dirFD)
	for todo, more, links := t.name, true, 0; more; {
		var name string
		name, todo, more = strings.Cut(todo, "/")
		if name == ".." && t.path == root {
			name = "."
		}
		if name == "" && more {
			continue
		}
		dir := t.path
		t.path = path.Join(dir, name)
		err = unix.Fstatat(int(v.root.Fd()), "."+t.path, &t.stat, unix.AT_SYMLINK_NOFOLLOW)
		if t.exists = err == nil; !t.exists && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
		if !t.is(unix.S_IFLNK) || !more && !t.follow {
			if more && !t.is(unix.S_IFDIR) {
				t.broken = cmp.Or(t.broken, err, error(unix.ENOTDIR))
			}
			continue
		}
		if links++; links > maxLinks {
			return unix.ELOOP
		}
		text, err := v.readLink(p, t.path)
		switch held = ""; {
		case err != nil:
			return err
		case !path.IsAbs(text):
			t.path = dir
		case strings.HasPrefix(dir, path.Join(root, "proc")+"/"):
			t.path, held = "/", p.entry("fd/"+name) // these links are spelled from the top of the namespace
		default:
			t.path = root
		}
		if more {
			text += "/" + todo
		}
		todo, more = text, true
	}
	if held != "" && !t.exists && strings.HasSuffix(t.path, deleted) && !strings.HasSuffix(t.name, deleted) {
		t.unlinked, t.broken = held, nil
	}
	return nil
}

// direct resolves a long path in one step, if there is no symlink on the way.
func (v *view) direct(start string, t *target) bool {
	if strings.Count(t.name, "/") < 2 || strings.Contains(t.name, "..") {
		return false
	}
	name := start + "/" + t.name
	fd, err := v.open(name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if t.path = path.Clean(name); err != nil {
		return errors.Is(err, unix.ENOENT)
	}
	t.exists = unix.Fstat(fd, &t.stat) == nil
	closeFD(fd)
	return t.exists && (!t.follow || !t.is(unix.S_IFLNK))
}

func (p Process) descriptor(fd int32) string {
	if fd == unix.AT_FDCWD {
		return p.entry("cwd")
	}
	return p.entry("fd/" + strconv.Itoa(int(fd)))
}

// startOf returns the caller's root, and the directory at which the way to t starts.
func (v *view) startOf(p Process, t *target) (root, start string, err error) {
	if root, err = "/", v.attach(p); err == nil && v.chrooted {
		root, err = p.link("root")
	}
	if err != nil || path.IsAbs(t.name) && !t.inRoot {
		return root, root, err
	}
	switch start, err = os.Readlink(p.descriptor(t.dirFD)); {
	case errors.Is(err, unix.ENOENT):
		err = unix.EBADF
	case errors.Is(err, unix.ENAMETOOLONG):
		err = unix.ENAMETOOLONG
	case t.inRoot:
		root = start
	}
	return root, start, err
}

// readLink reads a symlink as p would.
func (v *view) readLink(p Process, link string) (string, error) {
	var text [unix.PathMax]byte
	n, err := unix.Readlinkat(int(v.root.Fd()), "."+link, text[:])
	isThread := strings.HasSuffix(link, "/proc/thread-self")
	if !isThread && !strings.HasSuffix(link, "/proc/self") {
		return string(text[:max(n, 0)]), err
	}
	// This process has no "self" in the /proc of a namespace below its own.
	level := 0
	if err != nil {
		level = 1
	}
	id := func(field string) string { return append(p.Status(field), "0", "0")[level] }
	if isThread {
		return id("NStgid") + "/task/" + id("NSpid"), nil
	}
	return id("NStgid"), nil
}
