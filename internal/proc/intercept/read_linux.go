package intercept

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
)

const (
	// chunk divides every page size, so a read never spans a missing page.
	chunk = 4096
	// maxArguments is above what the kernel takes, which is at most 6 MiB.
	maxArguments = 8 << 20
	pointerSize  = 8
)

// badCallError is what the kernel itself would answer to a call.
type badCallError unix.Errno

func (e badCallError) Error() string { return unix.Errno(e).Error() }

func read(n *notice) *Exec {
	e := &Exec{PID: int(n.pid), dirFD: unix.AT_FDCWD}
	args := n.args[:]
	if n.call == unix.SYS_EXECVEAT {
		e.dirFD, args = int32(args[0]), args[1:]
	}
	m := memory{pid: e.PID, chunks: map[uint64][]byte{}}
	path := m.text(args[0])
	var argv []string
	for at := args[1]; at != 0 && m.err == nil; at += pointerSize {
		pointer := m.pointer(at)
		if pointer == 0 {
			break
		}
		argv = append(argv, m.text(pointer))
	}
	if e.Err = m.err; e.Err == nil {
		e.Path, e.Args = path, argv
	}
	return e
}

// memory reads another process's, and keeps the first error.
type memory struct {
	pid    int
	chunks map[uint64][]byte
	used   int
	err    error
}

// from returns the bytes from address to the end of its chunk.
func (m *memory) from(address uint64) []byte {
	base := address &^ (chunk - 1)
	if m.chunks[base] == nil && m.err == nil {
		if len(m.chunks) == maxArguments/chunk {
			clear(m.chunks)
		}
		data := make([]byte, chunk)
		local := []unix.Iovec{{Base: &data[0]}}
		local[0].SetLen(chunk)
		_, m.err = unix.ProcessVMReadv(m.pid, local, []unix.RemoteIovec{{Base: uintptr(base), Len: chunk}}, 0)
		if errors.Is(m.err, unix.EFAULT) {
			m.err = badCallError(unix.EFAULT)
		}
		m.chunks[base] = data
	}
	if m.err != nil {
		return nil
	}
	return m.chunks[base][address-base:]
}

func (m *memory) spend(n int) {
	if m.used += n; m.used > maxArguments && m.err == nil {
		m.err = badCallError(unix.E2BIG)
	}
}

func (m *memory) pointer(address uint64) uint64 {
	var word [pointerSize]byte
	for n := 0; n < pointerSize && m.err == nil; {
		n += copy(word[n:], m.from(address+uint64(n)))
	}
	m.spend(pointerSize)
	return binary.NativeEndian.Uint64(word[:])
}

func (m *memory) text(address uint64) string {
	var text strings.Builder
	for m.err == nil {
		part, _, ended := bytes.Cut(m.from(address+uint64(text.Len())), []byte{0})
		text.Write(part)
		if m.spend(len(part)); ended {
			break
		}
	}
	return text.String()
}

func (e *Exec) proc(name string) string { return "/proc/" + strconv.Itoa(e.PID) + "/" + name }

// Locate returns the caller's directory, and the program's file with symlinks
// resolved, both as the caller sees them. ok is false if there is no such file.
func (e *Exec) Locate() (dir, file string, ok bool) {
	dir, _ = os.Readlink(e.proc("cwd")) // it may be deleted
	path := e.Path
	if number, own := strings.CutPrefix(strings.Replace(path, "/dev/fd/", "/proc/self/fd/", 1), "/proc/self/"); own {
		file, err := os.Readlink(e.proc(number))
		return dir, file, err == nil || !errors.Is(err, unix.ENOENT)
	}
	if !filepath.IsAbs(path) {
		base := dir
		if e.dirFD != unix.AT_FDCWD {
			base, _ = os.Readlink(e.proc("fd/" + strconv.Itoa(int(e.dirFD))))
		}
		if path == "" {
			return dir, base, true
		}
		path = base + "/" + path
	}
	// When in doubt the file is taken to be there, so that it is judged.
	root, err := unix.Open(e.proc("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return dir, path, true
	}
	defer func() { _ = unix.Close(root) }()
	fd, err := unix.Openat2(root, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil {
		return dir, path, !errors.Is(err, unix.ENOENT) || !filepath.IsAbs(e.Path) && strings.HasSuffix(dir, " (deleted)")
	}
	defer func() { _ = unix.Close(fd) }()
	if file, err = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); err != nil {
		file = path
	}
	return dir, file, true
}

// ForkedFrom reports whether the caller is a copy of the process pid: its child,
// under the same name. It works also when the caller's memory cannot be read.
func (e *Exec) ForkedFrom(pid int) bool {
	child, _ := proc.Find(e.PID)
	parent, ok := proc.Find(pid)
	return ok && child.Parent == pid && child.Name == parent.Name
}
