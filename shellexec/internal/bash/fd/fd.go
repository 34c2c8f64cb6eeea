//go:build unix

// Package fd gives each shell inside one process a descriptor table of its own,
// and counts what programs write to those descriptors.
package fd

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tick is how long a blocked call may take to notice that it was cancelled.
const tick = 20 * time.Millisecond

// A File is an open file in blocking mode, closed when its last holder lets go.
// A nil File is a closed descriptor.
type File struct {
	OS      *os.File
	fd      int
	regular bool
	device  bool // a character device other than the null device
	holders atomic.Int32
	closed  func()
}

// Own takes charge of f, and calls done, if not nil, after closing it.
func Own(f *os.File, done func()) *File {
	file := Borrow(f)
	file.closed = func() {
		_ = f.Close() // a shell does not report this either
		if done != nil {
			done()
		}
	}
	return file
}

// Borrow wraps f without ever closing it.
func Borrow(f *os.File) *File {
	if f == nil {
		return nil
	}
	file := &File{OS: f, fd: int(f.Fd()), closed: func() {}}
	_ = unix.SetNonblock(file.fd, false) // a bad descriptor shows at its first use
	var st unix.Stat_t
	if unix.Fstat(file.fd, &st) == nil {
		file.regular = st.Mode&unix.S_IFMT == unix.S_IFREG
		file.device = st.Mode&unix.S_IFMT == unix.S_IFCHR && f.Name() != os.DevNull
	}
	return file.Hold()
}

// Pipe returns the two ends of a new pipe.
func Pipe() (r, w *File, err error) {
	var p [2]int
	if err := pipe(&p); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	return adopt(p[0], "pipe"), adopt(p[1], "pipe"), nil
}

// Null returns the null device, open for reading and held.
func Null() (*File, error) {
	null.Lock()
	defer null.Unlock()
	if null.file == nil {
		n, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
		}
		null.file = adopt(n, os.DevNull)
	}
	return null.file.Hold(), nil
}

// null is opened once, and held for good.
var null struct {
	sync.Mutex
	file *File
}

// adopt takes charge of a blocking descriptor that is not a file on disk.
func adopt(n int, name string) *File {
	f := os.NewFile(uintptr(n), name)
	return (&File{OS: f, fd: n, closed: func() { _ = f.Close() }}).Hold()
}

// Hold adds a holder, who must call Release.
func (f *File) Hold() *File {
	if f != nil {
		f.holders.Add(1)
	}
	return f
}

// Release removes a holder.
func (f *File) Release() {
	if f != nil && f.holders.Add(-1) == 0 {
		f.closed()
	}
}

// Regular reports whether f is a file on disk.
func (f *File) Regular() bool { return f != nil && f.regular }

func (f *File) Write(p []byte) (int, error) {
	if f == nil {
		return 0, syscall.EBADF
	}
	return f.OS.Write(p)
}

// Ready reports whether a read would return within the given time.
func (f *File) Ready(within time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(f.fd), Events: unix.POLLIN}}, int(within.Milliseconds()))
	return n > 0
}

// Reader returns a reader of f that gives up when ctx ends. It never reads ahead.
func (f *File) Reader(ctx context.Context) io.Reader { return &reader{ctx: ctx, file: f} }

type reader struct {
	ctx     context.Context
	file    *File
	waiting int // bytes known to be there
}

func (r *reader) Read(p []byte) (int, error) {
	if r.file == nil {
		return 0, syscall.EBADF
	}
	for r.waiting <= 0 {
		if err := r.ctx.Err(); err != nil {
			return 0, err
		}
		if r.file.regular || r.file.Ready(tick) {
			r.waiting = max(1, unread(r.file.fd))
		}
	}
	n, err := r.file.OS.Read(p)
	r.waiting -= n
	return n, err
}

// A Table is one shell's descriptors. It holds each file in it.
type Table map[int]*File

// Clone returns a copy for a subshell.
func (t Table) Clone() Table {
	for _, f := range t {
		f.Hold()
	}
	return maps.Clone(t)
}

// Set makes n refer to f, or closes n if f is nil. It takes over the caller's hold.
func (t Table) Set(n int, f *File) {
	t[n].Release()
	if t[n] = f; f == nil {
		delete(t, n)
	}
}

// Close closes every descriptor.
func (t Table) Close() {
	for n := range t {
		t.Set(n, nil)
	}
}

// Files lays the table out for a child process, with stdout in place of every
// descriptor that shares descriptor 1's file, so that their order is kept.
func (t Table) Files(stdout *File) []*os.File {
	var files []*os.File
	for n, f := range t {
		if f == t[1] && n != 0 {
			f = stdout
		}
		for len(files) <= max(n, 2) {
			files = append(files, nil)
		}
		files[n] = f.OS
	}
	return files
}

func interrupted(err error) bool {
	return errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN)
}
