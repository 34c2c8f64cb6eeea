package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/gofrs/flock"
)

const (
	rotatedFormat = "audit-%06d.jsonl"
	lockName      = "audit.lock"
)

// A rotatingFile appends to whichever file has the log's name. A record that
// races with another process's rotation lands at the end of the rotated file.
type rotatingFile struct {
	dir     string
	maxSize int64
	stderr  io.Writer

	mu            sync.Mutex
	file          *os.File
	opened        fs.FileInfo // identifies file
	rotationFails bool        // rotation fails, and stderr has been told
	closed        bool
}

func (r *rotatingFile) Write(record []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0, os.ErrClosed
	}
	path := filepath.Join(r.dir, FileName)
	info, err := os.Stat(path)
	if err == nil && r.full(info, len(record)) {
		err = r.rotate(len(record))
		if err != nil && !r.rotationFails {
			_, _ = fmt.Fprintf(r.stderr, "sinkguard: warn: the audit log may outgrow audit.max_size: %v\n", err)
		}
		r.rotationFails = err != nil
		info, err = os.Stat(path)
	}
	if err != nil || r.file == nil || !os.SameFile(info, r.opened) {
		if err := r.reopen(); err != nil {
			return 0, err
		}
	}
	defer r.closeOnWindows()
	return r.file.Write(record)
}

func (r *rotatingFile) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return r.drop()
}

func (r *rotatingFile) reopen() (err error) {
	_ = r.drop()
	if r.file, err = openFile(r.dir); err != nil {
		return err
	}
	r.opened, err = r.file.Stat()
	return err
}

// closeOnWindows closes the file on Windows, where an open file cannot be renamed.
func (r *rotatingFile) closeOnWindows() {
	if runtime.GOOS == "windows" {
		_ = r.drop()
	}
}

func (r *rotatingFile) drop() error {
	file := r.file
	if r.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (r *rotatingFile) partSize() int64 { return r.maxSize / 4 }

func (r *rotatingFile) full(info fs.FileInfo, adding int) bool {
	return info.Mode().IsRegular() && info.Size() > 0 && info.Size()+int64(adding) > r.partSize()
}

// rotate gives the full file the next number, and removes the oldest files to
// leave room for a new one. It never waits: whoever holds the lock is doing the same.
func (r *rotatingFile) rotate(adding int) error {
	lock := flock.New(filepath.Join(r.dir, lockName))
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	path := filepath.Join(r.dir, FileName)
	if info, err := os.Stat(path); err == nil && r.full(info, adding) {
		return r.renameAndPrune(path)
	}
	return nil
}

func (r *rotatingFile) renameAndPrune(path string) error {
	parts, err := rotatedParts(r.dir)
	if err != nil {
		return err
	}
	next := part{dir: r.dir, number: 1}
	if len(parts) > 0 {
		next.number = parts[len(parts)-1].number + 1
	}
	if err := os.Rename(path, next.path()); err != nil {
		return err
	}
	room := r.maxSize - r.partSize()
	for _, p := range slices.Backward(append(parts, next)) {
		if info, err := os.Stat(p.path()); err == nil {
			room -= info.Size()
		}
		if room < 0 && p != next {
			err = errors.Join(err, os.Remove(p.path()))
		}
	}
	return err
}

// A part is a rotated file. It keeps its number for life, so a reader is never
// misled by a rotation.
type part struct {
	dir    string
	number uint64
}

func (p part) name() string { return fmt.Sprintf(rotatedFormat, p.number) }
func (p part) path() string { return filepath.Join(p.dir, p.name()) }

// rotatedParts lists the rotated files in dir, oldest first.
func rotatedParts(dir string) ([]part, error) {
	entries, err := os.ReadDir(dir)
	var parts []part
	for _, entry := range entries {
		p := part{dir: dir}
		_, err := fmt.Sscanf(entry.Name(), "audit-%d.jsonl", &p.number)
		if err == nil && p.name() == entry.Name() && !entry.IsDir() {
			parts = append(parts, p)
		}
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.number, b.number) })
	return parts, err
}
