package mirror

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// maxTails bounds the descriptors that one call holds.
	maxTails = 64
	// copyEvery is how often a long call's writes are brought up to date.
	copyEvery = time.Second
)

// A Recorder mirrors the writes of one call. Commands write to the real files, and
// it copies what those have gained, so the mirror does not slow a stream down.
// Paths are absolute, resolved and in the workspace. It is safe for concurrent use.
type Recorder struct {
	mirror   *Mirror
	root, id string
	uncapped bool

	mu       sync.Mutex
	tails    []*tail // oldest first
	expected map[string]expectation
	timer    *time.Timer
	err      error
}

// A tail follows a file that was opened for writing. Nothing tells when the file
// is closed, so it lasts until the next writer comes, or the call ends.
type tail struct {
	path   string
	entry  *entry
	opened time.Time
	file   *os.File // nil until it exists
	copied int64
	moved  bool // path may name another file by now
}

// An expectation is a file that a call may write unobserved.
type expectation struct {
	overwrite bool
	before    fs.FileInfo // nil if it was missing
}

// Record returns a recorder for the call id in the workspace at root. If uncapped,
// each write is kept whole. Call Close when the call ends.
func (m *Mirror) Record(root, id string, uncapped bool) *Recorder {
	return &Recorder{mirror: m, root: root, id: id, uncapped: uncapped, expected: map[string]expectation{}}
}

// Content mirrors a write whose bytes are known. After an error, refuse the write.
func (r *Recorder) Content(path string, content []byte, overwrite bool) error {
	entry, err := r.begin(path, overwrite)
	if err != nil {
		return err
	}
	return cmp.Or(entry.add(bytes.NewReader(content), 0, int64(len(content))), entry.end())
}

// Follow mirrors what is written to a file that is about to be opened. After an
// error, refuse the open.
func (r *Recorder) Follow(path string, overwrite bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.find(path); i >= 0 {
		// Small appends that follow at once, as in a loop, share an entry and its checks.
		if t := r.tails[i]; !overwrite && !t.moved && time.Since(t.opened) < 100*time.Millisecond {
			if r.copy(t); t.entry.kept == t.entry.size && t.entry.kept <= blockSize {
				t.entry.kept, t.entry.size = 0, 0
				return nil
			}
		}
		r.end(i)
	}
	return r.follow(path, overwrite, size(os.Lstat(path)))
}

func (r *Recorder) follow(path string, overwrite bool, size int64) error {
	entry, err := r.begin(path, overwrite)
	if err != nil {
		return err
	}
	if len(r.tails) == maxTails {
		r.end(maxTails / 2) // the oldest may enclose a whole loop, and the newest be in use
	}
	t := &tail{path: path, entry: entry, opened: time.Now()}
	if !overwrite {
		t.copied = size
	}
	r.open(t)
	if r.tails = append(r.tails, t); r.timer == nil {
		r.timer = time.AfterFunc(copyEvery, r.tick)
	}
	return nil
}

// Unfollow stops mirroring a file, because another program is about to write it.
func (r *Recorder) Unfollow(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.find(path); i >= 0 {
		r.end(i)
	}
}

// Moving keeps hold of the files at or beneath path, which is about to be renamed,
// replaced or removed while they may still be written.
func (r *Recorder) Moving(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tails {
		if workspace.Within(path, t.path) {
			r.open(t)
			t.moved = true
		}
	}
}

// Expect mirrors a file as the call leaves it, if that is changed. It is for calls
// whose opens cannot be observed. After an error, refuse the call.
func (r *Recorder) Expect(path string, overwrite bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, _ := os.Lstat(path)
	r.expected[path] = expectation{overwrite || r.expected[path].overwrite, before}
	if len(r.expected) > 1 {
		return nil
	}
	return r.mirror.update((*store).probe)
}

// Close completes the writes, and returns the first failure to mirror one.
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for path, e := range r.expected {
		now, err := os.Lstat(path)
		unchanged := os.SameFile(now, e.before) && now.ModTime().Equal(e.before.ModTime()) &&
			now.Size() == e.before.Size()
		if err == nil && now.Mode().IsRegular() && !unchanged {
			r.note(path, r.follow(path, e.overwrite, size(e.before, nil)))
		}
	}
	for len(r.tails) > 0 {
		r.end(0)
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	return r.err
}

func (r *Recorder) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tails {
		if time.Since(t.opened) >= copyEvery/2 { // a newer one may not be truncated yet
			r.copy(t)
		}
	}
	if r.timer = nil; len(r.tails) > 0 {
		r.timer = time.AfterFunc(copyEvery, r.tick)
	}
}

func (r *Recorder) find(path string) int {
	return slices.IndexFunc(r.tails, func(t *tail) bool { return t.path == path })
}

// open opens a tail's file if it exists by now, and reports whether it is open.
func (r *Recorder) open(t *tail) bool {
	// Through a link, a command could have a file that it may not read copied.
	if t.file == nil && !t.moved && workspace.Resolve(t.path) == t.path {
		var err error
		if t.file, err = os.OpenFile(t.path, os.O_RDONLY|syscall.O_NONBLOCK, 0); !errors.Is(err, fs.ErrNotExist) {
			r.note(t.path, err)
		}
	}
	return t.file != nil
}

// copy mirrors what a file has gained.
func (r *Recorder) copy(t *tail) {
	if !r.open(t) {
		return
	}
	now := size(t.file.Stat())
	r.note(t.path, t.entry.add(t.file, t.copied, now-t.copied))
	t.copied = now
}

func (r *Recorder) end(i int) {
	t := r.tails[i]
	r.copy(t)
	r.note(t.path, t.entry.end())
	_ = t.file.Close() // it was only read, and may be nil
	r.tails = slices.Delete(r.tails, i, i+1)
}

func (r *Recorder) note(path string, err error) {
	if err != nil && r.err == nil {
		rel, _ := workspace.Rel(r.root, path)
		r.err = fmt.Errorf("%s: %w", rel, err)
	}
}

func size(info fs.FileInfo, err error) int64 {
	if err != nil || info == nil {
		return 0
	}
	return info.Size()
}
