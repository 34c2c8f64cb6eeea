package inotify

import (
	"bytes"
	"encoding/binary"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

var masks = [NumEvents]uint32{
	ClosedAfterWrite: unix.IN_CLOSE_WRITE, Modified: unix.IN_MODIFY, AttributesChanged: unix.IN_ATTRIB,
	Created: unix.IN_CREATE, Removed: unix.IN_DELETE | unix.IN_MOVED_FROM, Replaced: unix.IN_MOVED_TO,
}

// A Watcher is an inotify instance. Only Wait may run beside its other methods.
type Watcher struct {
	fd    int
	names map[int]string // by watch descriptor
	buf   [16 << 10]byte
}

// New returns nil if the user has no instance left.
func New() *Watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &Watcher{fd: fd, names: map[int]string{}}
}

// Add watches the file now at abs, and reports its events under name. It returns whether
// that was so already. ENOSPC means that the user has no watch left.
func (w *Watcher) Add(abs, name string, events ...Event) (known bool, err error) {
	mask := uint32(unix.IN_EXCL_UNLINK | unix.IN_DONT_FOLLOW)
	for _, e := range events {
		mask |= masks[e]
	}
	wd, err := unix.InotifyAddWatch(w.fd, abs, mask)
	if err == nil {
		known, w.names[wd] = w.names[wd] == name, name
	}
	return known, err
}

// Len returns the number of watches.
func (w *Watcher) Len() int { return len(w.names) }

// Read visits the events so far, in order. It returns false if some were lost.
func (w *Watcher) Read(visit func(path string, e Event)) (complete bool) {
	complete = true
	for n := len(w.buf); n > len(w.buf)/2; { // a read that is not nearly full has emptied the queue
		n, _ = unix.Read(w.fd, w.buf[:])
		for b := w.buf[:max(n, 0)]; len(b) > 0; {
			wd, mask := int(binary.NativeEndian.Uint32(b)), binary.NativeEndian.Uint32(b[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(b[12:])
			name := bytes.TrimRight(b[unix.SizeofInotifyEvent:end], "\x00")
			if e := slices.IndexFunc(masks[:], func(m uint32) bool { return m&mask != 0 }); e >= 0 && len(name) > 0 {
				visit(path.Join(w.names[wd], string(name)), Event(e))
			} else if mask&unix.IN_IGNORED != 0 {
				delete(w.names, wd)
			}
			b, complete = b[end:], complete && mask != unix.IN_Q_OVERFLOW
		}
	}
	return complete
}

// Wait reports whether an event came in time.
func (w *Watcher) Wait(timeout time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLIN}}, int(timeout.Milliseconds()))
	return n != 0
}

// Close ends a Watcher, which may be nil.
func (w *Watcher) Close() {
	if w != nil {
		_ = unix.Close(w.fd)
	}
}
