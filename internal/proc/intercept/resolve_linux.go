package intercept

import (
	"errors"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40 // as many as the kernel follows

// A view resolves paths as the processes of one mount namespace do.
type view struct {
	root     *os.File // the top of the namespace, taken from the first caller
	chrooted bool     // some process may have another root
}

// A lookup is a path as a system call gives it.
type lookup struct {
	dirFD  int32
	name   string // if empty, dirFD itself is meant
	follow bool   // a symlink at the end is followed
	inRoot bool   // dirFD counts as the root, as with RESOLVE_IN_ROOT
}

// A target is where a lookup leads.
type target struct {
	path   string // empty for a descriptor of something with no path, such as a pipe
	exists bool
	stat   unix.Stat_t
}

func (v *view) close() { _ = v.root.Close() }

// resolve walks a path one name at a time. The kernel cannot do that for us: it
// would take /proc/self to mean this process, and it stops at what is missing.
func (v *view) resolve(p Process, l lookup) (t target, err error) {
	root, start, err := v.startOf(p, l)
	if err != nil || !path.IsAbs(start) {
		return t, err
	}
	if root == "/" && strings.Count(l.name, "/") > 1 {
		if t, ok := v.direct(start+"/"+l.name, l.follow); ok {
			return t, nil
		}
	}
	t.path = start
	for todo, more, links := l.name, true, 0; more; {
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
			return t, badCall(err)
		}
		if !t.exists || t.stat.Mode&unix.S_IFMT != unix.S_IFLNK || !more && !l.follow {
			continue
		}
		if links++; links > maxLinks {
			return t, badCallError(unix.ELOOP)
		}
		text, err := v.readLink(p, t.path)
		switch {
		case err != nil:
			return t, badCall(err)
		case !path.IsAbs(text):
			t.path = dir
		case strings.HasPrefix(dir, path.Join(root, "proc")+"/"):
			t.path = "/" // these links are spelled from the top of the namespace
		default:
			t.path = root
		}
		if more {
			text += "/" + todo
		}
		todo, more = text, true
	}
	return t, nil
}

// direct resolves a long path in one step, if there is no symlink on the way.
func (v *view) direct(name string, follow bool) (t target, ok bool) {
	fd, err := unix.Openat2(int(v.root.Fd()), name, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS,
	})
	if t.path = path.Clean(name); err != nil {
		return t, errors.Is(err, unix.ENOENT)
	}
	t.exists = unix.Fstat(fd, &t.stat) == nil
	_ = unix.Close(fd)
	return t, t.exists && (!follow || t.stat.Mode&unix.S_IFMT != unix.S_IFLNK)
}

// startOf returns the caller's root, and the directory at which a lookup starts.
func (v *view) startOf(p Process, l lookup) (root, start string, err error) {
	if v.root == nil {
		if v.root, err = os.OpenFile(p.entry("root"), unix.O_PATH, 0); err != nil {
			return "", "", err
		}
	}
	if root = "/"; v.chrooted {
		if root, err = p.link("root"); err != nil {
			return "", "", err
		}
	}
	switch {
	case path.IsAbs(l.name) && !l.inRoot:
		return root, root, nil
	case l.dirFD == unix.AT_FDCWD:
		start, err = p.link("cwd")
	default:
		start, err = p.link("fd/" + strconv.Itoa(int(l.dirFD)))
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		err = badCallError(unix.EBADF)
	case errors.Is(err, unix.ENAMETOOLONG):
		err = badCall(err)
	case l.inRoot:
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
	status, _ := os.ReadFile(p.entry("status"))
	id := func(field string) string {
		_, rest, _ := strings.Cut(string(status), "\n"+field+":")
		line, _, _ := strings.Cut(rest, "\n")
		return append(strings.Fields(line), "0", "0")[level]
	}
	if isThread {
		return id("NStgid") + "/task/" + id("NSpid"), nil
	}
	return id("NStgid"), nil
}

func badCall(err error) error {
	errno, _ := errors.AsType[unix.Errno](err)
	return badCallError(errno)
}
