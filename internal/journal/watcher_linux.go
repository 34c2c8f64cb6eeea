package journal

import (
	"bytes"
	"encoding/binary"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// A watcher reports the events in some directories, through inotify.
type watcher struct {
	fd   int
	dirs map[int]string // by watch descriptor
	buf  [16 << 10]byte
}

var eventOf = map[uint32]event{
	unix.IN_CLOSE_WRITE: closedAfterWrite, unix.IN_MODIFY: modified, unix.IN_ATTRIB: attributesChanged,
	unix.IN_CREATE: created, unix.IN_DELETE: removed, unix.IN_MOVED_FROM: removed, unix.IN_MOVED_TO: replaced,
}

func newWatcher() (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &watcher{fd: fd, dirs: map[int]string{}}, nil
}

// add watches the directory at an absolute path, and calls it dir.
func (w *watcher) add(abs, dir string) error {
	const mask = unix.IN_CLOSE_WRITE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	wd, err := unix.InotifyAddWatch(w.fd, abs, mask|unix.IN_EXCL_UNLINK|unix.IN_DONT_FOLLOW)
	w.dirs[wd] = dir
	return err
}

// read visits the events so far, in order. It returns false if some were lost.
func (w *watcher) read(visit func(path string, e event)) (complete bool) {
	complete = true
	for n := len(w.buf); n > len(w.buf)/2; { // a read that is not nearly full has emptied the queue
		n, _ = unix.Read(w.fd, w.buf[:])
		for b := w.buf[:max(n, 0)]; len(b) > 0; {
			wd, mask := int(binary.NativeEndian.Uint32(b)), binary.NativeEndian.Uint32(b[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(b[12:])
			name := bytes.TrimRight(b[unix.SizeofInotifyEvent:end], "\x00")
			if e, ok := eventOf[mask&^unix.IN_ISDIR]; ok && len(name) > 0 {
				visit(path.Join(w.dirs[wd], string(name)), e)
			}
			b, complete = b[end:], complete && mask != unix.IN_Q_OVERFLOW
		}
	}
	return complete
}

// wait reports whether an event came in time. It may run beside the other methods.
func (w *watcher) wait(timeout time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLIN}}, int(timeout.Milliseconds()))
	return n != 0
}

func (w *watcher) close() { _ = unix.Close(w.fd) }
