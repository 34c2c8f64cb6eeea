package protected

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const watchMask = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW

// notifier reports the entries made in the directories that it watches.
type notifier struct {
	fd     int
	dirs   map[int32]string
	buffer []byte
}

// newNotifier returns nil if the user has no inotify instance left.
func newNotifier() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &notifier{fd: fd, dirs: map[int32]string{}, buffer: make([]byte, 16<<10)}
}

// watch adds a directory, or notes its new path. It is false if the user has no watch left.
func (n *notifier) watch(dir string) bool {
	id, err := unix.InotifyAddWatch(n.fd, dir, watchMask)
	if err == nil {
		n.dirs[int32(id)] = dir
	}
	return !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.ENOMEM)
}

// watches reports whether the directory now at dir is the one that was watched there.
func (n *notifier) watches(dir string) bool {
	id, err := unix.InotifyAddWatch(n.fd, dir, watchMask)
	return err == nil && n.dirs[int32(id)] == dir
}

func (n *notifier) size() int { return len(n.dirs) }

// created returns what was made since the last call; ok is false if some was missed.
func (n *notifier) created() (paths []string, ok bool) {
	for {
		size, err := unix.Read(n.fd, n.buffer)
		if err != nil {
			return paths, errors.Is(err, unix.EAGAIN)
		}
		for events := n.buffer[:size]; len(events) >= unix.SizeofInotifyEvent; {
			id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			switch events = events[end:]; {
			case mask&unix.IN_Q_OVERFLOW != 0:
				return nil, false
			case mask&unix.IN_IGNORED != 0:
				delete(n.dirs, id)
			case n.dirs[id] != "":
				paths = append(paths, filepath.Join(n.dirs[id], string(name)))
			}
		}
	}
}

func (n *notifier) close() {
	if n != nil {
		_ = unix.Close(n.fd)
	}
}

// handle follows one file through renames.
type handle struct {
	fd   int
	info os.FileInfo
}

func open(path string, info os.FileInfo) *handle {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &handle{fd, info}
}

// path returns where the file is now, unless it was removed.
func (h *handle) path() (string, bool) {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(h.fd))
	if err != nil {
		return "", false
	}
	info, err := os.Lstat(path)
	return path, os.IsPermission(err) || err == nil && os.SameFile(info, h.info)
}

func hasHardLinks(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1
}

func (h *handle) close() { _ = unix.Close(h.fd) }
