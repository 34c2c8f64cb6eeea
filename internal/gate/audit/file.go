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
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// FileName is the log's name inside the state directory.
const FileName = "audit.jsonl"

const defaultMaxSize = 64 << 20

// Open returns a logger through which this package appends to the audit log in stateDir, and
// a function that closes it. The directory and the file are created private. Past
// maxSize bytes the oldest records are dropped; 0 means 64 MiB.
//
// Each record is one append, so several processes may share the log; only
// rotation takes a lock. Failure to write does not fail a call: it is reported
// on stderr, once until writing works again.
func Open(stateDir string, maxSize int64) (logger *zap.Logger, closeLog func() error, err error) {
	maxSize = cmp.Or(maxSize, defaultMaxSize)
	log := &logFile{path: filepath.Join(stateDir, FileName), maxSize: maxSize, stderr: os.Stderr}
	if err := log.reopen(); err != nil {
		return nil, nil, fmt.Errorf("open audit log: %w; set state_dir to a directory that you can write to", err)
	}
	log.closeOnWindows()
	notes, closed := OpenNotes(stateDir), make(chan struct{})
	go func() {
		for {
			select {
			case <-closed:
				return
			case <-time.After(time.Hour):
				notes.files.Prune("")
			}
		}
	}()
	return newLogger(log, notes), sync.OnceValue(func() error {
		close(closed)
		log.mu.Lock()
		defer log.mu.Unlock()
		log.closed = true
		return log.drop()
	}), nil
}

func newLogger(file io.Writer, notes *Notes) *zap.Logger {
	return zap.New(core{Core: zapcore.NewNopCore(), file: file, notes: notes})
}

// A logFile appends to whichever file has the log's name. A record that
// races with another process's rotation lands at the end of the rotated file.
type logFile struct {
	path    string
	maxSize int64
	stderr  io.Writer

	files atomic.Int64 // how many have been opened

	mu     sync.Mutex
	file   io.WriteCloser
	opened fs.FileInfo // identifies file
	torn   bool        // a crash or a full disk has cut the file's last record short
	closed bool
	// These are set while stderr has been told of a failure.
	writeFails, rotationFails bool
}

// Write appends one record. It reports a failure on stderr, and never returns one.
func (l *logFile) Write(record []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.report(&l.writeFails, "error: calls are still screened, but not recorded", l.append(record))
	return len(record), nil
}

func (l *logFile) report(failing *bool, what string, err error) {
	if err != nil && !*failing {
		_, _ = fmt.Fprintf(l.stderr, "sinkguard: %s: %v\n", what, err)
	}
	*failing = err != nil
}

func (l *logFile) append(record []byte) error {
	if l.closed {
		return os.ErrClosed
	}
	info, full := l.stat(len(record))
	if full {
		l.report(&l.rotationFails, "warn: the audit log may outgrow audit.max_size", l.rotate(len(record)))
		info, _ = l.stat(0)
	}
	if l.file == nil || !os.SameFile(info, l.opened) {
		if err := l.reopen(); err != nil {
			return err
		}
	}
	defer l.closeOnWindows()
	if l.torn {
		record = append([]byte{'\n'}, record...)
	}
	n, err := l.file.Write(record)
	if n > 0 {
		l.torn = record[n-1] != '\n'
	}
	return err
}

// stat describes the file that has the log's name, if any, and reports whether it lacks room for a record.
func (l *logFile) stat(size int) (info fs.FileInfo, full bool) {
	info, err := os.Stat(l.path)
	return info, err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Size()+int64(size) > l.maxSize/4
}

func (l *logFile) reopen() error {
	_ = l.drop()
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	if info, _ := l.stat(0); info != nil && info.Mode()&os.ModeNamedPipe != 0 {
		return fmt.Errorf("%s is a named pipe, which would stall calls once full; remove it", l.path)
	}
	file, err := os.OpenFile(l.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	isFirst := l.opened == nil // later, the end may be that of a record that another process is writing
	l.file = file
	l.files.Add(1)
	if l.opened, err = file.Stat(); err == nil && isFirst {
		last := []byte{'\n'}
		_, _ = file.ReadAt(last, l.opened.Size()-1) // an empty file leaves it as it is
		l.torn = last[0] != '\n'
	}
	return err
}

// closeOnWindows closes the file on Windows, where an open file cannot be renamed.
func (l *logFile) closeOnWindows() {
	if runtime.GOOS == "windows" {
		_ = l.drop()
	}
}

func (l *logFile) drop() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// rotate gives the full file the next number, and removes the oldest files to
// leave room for a new one. It never waits: whoever holds the lock is doing the same.
func (l *logFile) rotate(adding int) error {
	dir := filepath.Dir(l.path)
	lock := flock.New(filepath.Join(dir, "audit.lock"))
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	parts, err := rotatedParts(dir)
	if _, full := l.stat(adding); !full || err != nil {
		return err
	}
	next := slices.Max(append(parts, 0)) + 1
	if err := os.Rename(l.path, next.in(dir)); err != nil {
		return err
	}
	room := l.maxSize - l.maxSize/4
	for _, p := range slices.Backward(append(parts, next)) {
		if info, err := os.Stat(p.in(dir)); err == nil {
			room -= info.Size()
		}
		if room < 0 && p != next {
			err = errors.Join(err, os.Remove(p.in(dir)))
		}
	}
	return err
}

// A part is the number of a rotated file. It keeps it for life, so a reader is never misled by a rotation.
type part uint64

func (p part) in(dir string) string { return filepath.Join(dir, fmt.Sprintf("audit-%06d.jsonl", p)) }

// rotatedParts lists the rotated files in dir, oldest first.
func rotatedParts(dir string) (parts []part, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		var p part
		_, err := fmt.Sscanf(entry.Name(), "audit-%d.jsonl", &p)
		if err == nil && p.in("") == entry.Name() && !entry.IsDir() {
			parts = append(parts, p)
		}
	}
	slices.Sort(parts)
	return parts, err
}
