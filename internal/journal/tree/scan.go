package tree

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/blobs"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// maxDepth bounds the directories that a walk holds open.
const maxDepth = 1024

// The errors of a tree past a Scan's limits.
var (
	ErrFiles = errors.New("too many files")
	ErrBytes = errors.New("too many bytes")
)

// Scan compares a workspace with its index.
type Scan struct {
	Root  string
	Rules *Rules
	Index *Index
	// Only limits the scan to these paths, and the directories above them.
	Only []string
	// MaxFiles and MaxBytes end the scan early. Zero means no limit.
	MaxFiles, MaxBytes int64

	only         map[string][]string
	files, bytes atomic.Int64
	stop         context.CancelCauseFunc
	workers      chan struct{}
	mu           sync.Mutex
	deltas       []Delta
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// Run returns, in order, the paths that may have changed. It opens no file:
// Capture completes the deltas.
func (s *Scan) Run(ctx context.Context) ([]Delta, error) {
	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	s.workers = make(chan struct{}, min(runtime.GOMAXPROCS(0), 8))
	if s.MaxFiles == 0 {
		s.MaxFiles, s.MaxBytes = math.MaxInt32-1, math.MaxInt64
	}
	if len(s.Only) > 0 {
		s.only = map[string][]string{}
		for _, path := range s.Only {
			for dir, name := Split(path); dir != "" && !slices.Contains(s.only[dir], name); dir, name = Split(dir) {
				s.only[dir] = append(s.only[dir], name)
			}
		}
	}
	e, err := outside.lstat(s.Root)
	if err == nil && e.Kind != Dir {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: s.Root, Err: err}
	}
	// With no index there is nothing to compare with, and nothing counts as new.
	s.scanDir(ctx, outside, s.Root, ".", e, 0, s.Index.Get(".").Kind == Absent)
	slices.SortFunc(s.deltas, func(a, b Delta) int { return Compare(a.Path, b.Path) })
	return s.deltas, context.Cause(ctx)
}

func (s *Scan) emit(path string, before, after Entry, quiet bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deltas = append(s.deltas, Delta{Text(path), before, after, quiet})
}

// replace notes a new state that has nothing visible beneath it.
func (s *Scan) replace(path string, before, after Entry, quiet bool) {
	if before != after {
		s.emit(path, before, after, quiet)
	}
	for child, e := range s.Index.Beneath(path) {
		s.emit(child, e, Entry{}, quiet || after.Kind == Dir)
	}
}

func (s *Scan) fail(path string, err error) { s.stop(&fs.PathError{Op: "read", Path: path, Err: err}) }

func (s *Scan) scanDir(ctx context.Context, parent dir, name, path string, e Entry, depth int, quiet bool) {
	before := s.Index.Get(path)
	e.Ctime = 0
	if ctx.Err() != nil {
		return
	}
	if depth > maxDepth {
		e.Skip = Unreadable
	}
	if e.Skip != Kept && (e.Skip != Git || isGitData(Split(path))) {
		s.replace(path, before, e, quiet)
		return
	}
	names := s.only[path]
	v, err := enter(parent, name, e, toRead)
	if err == nil {
		defer v.leave()
		if names == nil {
			buf := buffers.Get().(*[32 << 10]byte)
			names, err = v.names(buf[:], int(s.MaxFiles))
			buffers.Put(buf)
		}
	}
	switch {
	case depth > 0 && gone(err):
		s.replace(path, before, Entry{}, quiet)
		return
	case depth > 0 && errors.Is(err, fs.ErrPermission):
		e.Skip = Unreadable
		s.replace(path, before, e, quiet)
		return
	case err != nil:
		s.fail(path, err)
		return
	case s.files.Add(int64(len(names))) > s.MaxFiles:
		s.stop(ErrFiles)
		return
	}
	// A directory that is kept stays so, or a command could hide its work with a tag.
	wasKept := before.Kind == Dir && before.Skip == Kept
	if depth > 0 && e.Skip == Kept && !wasKept && (s.only != nil || slices.Contains(names, cacheTag)) &&
		v.tagged() && !s.Rules.Include.Match(path) && !s.Rules.keeps(path) && !workspace.IsGitControl(path) {
		e.Skip = Cache
		s.replace(path, before, e, quiet)
		return
	}
	if before != e {
		s.emit(path, before, e, quiet)
	}
	s.list(ctx, v.dir, path, names, e.Skip, depth, quiet || before.Kind == Dir && before.Skip != e.Skip)
}

// list compares the entries of an open directory. It is the hot loop.
func (s *Scan) list(ctx context.Context, d dir, path string, names []string, within Skip, depth int, quiet bool) {
	var (
		known   = s.Index.dirs[path]
		missing = len(known)
		bytes   int64
		workers sync.WaitGroup
	)
	defer workers.Wait()
	for i, name := range names {
		e, err := d.lstat(name)
		if err != nil && !gone(err) { // no permission, or a dead mount
			e, err = Entry{Kind: Special}, nil
		}
		var seen bool
		if e.Skip, seen = s.Rules.classify(path, name, &e, within); err != nil || !seen {
			names[i] = ""
			continue
		}
		old := known[name]
		if old != nil {
			missing--
		}
		if e.Kind == Dir {
			sub := e
			select {
			case s.workers <- struct{}{}:
				workers.Go(func() { s.scanDir(ctx, d, name, join(path, name), sub, depth+1, quiet); <-s.workers })
			default:
				s.scanDir(ctx, d, name, join(path, name), sub, depth+1, quiet)
			}
			continue
		}
		if e.HasBlob() {
			bytes += e.Size
		}
		if old == nil {
			s.emit(join(path, name), Entry{}, e, quiet)
		} else if old.Ctime != e.Ctime || old.Mtime != e.Mtime || old.Inode != e.Inode || old.Size != e.Size || old.Mode != e.Mode || old.Kind != e.Kind || old.Skip != e.Skip {
			s.replace(join(path, name), *old, e, quiet)
		}
	}
	if s.bytes.Add(bytes) > s.MaxBytes {
		s.stop(ErrBytes)
	}
	if missing > 0 {
		s.removed(path, names, quiet)
	}
}

// removed notes the known entries of a directory that are not among names.
func (s *Scan) removed(path string, names []string, quiet bool) {
	slices.Sort(names)
	for name, old := range s.Index.dirs[path] {
		if _, found := slices.BinarySearch(names, name); !found && (s.only[path] == nil || slices.Contains(s.only[path], name)) {
			s.replace(join(path, name), *old, Entry{}, quiet)
		}
	}
}

// Capture reads the files and links among deltas. It stores up to room bytes;
// a file past that is only hashed, and is read again by the next scan.
func Capture(ctx context.Context, root string, deltas []Delta, store *blobs.Store, room int64) error {
	c := cursor{root: root, need: toRead}
	defer c.retreat(0)
	for i := range deltas {
		e := &deltas[i].After
		if e.Skip != Kept || e.Kind != File && e.Kind != Link {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		now, had := time.Now(), store.Size()
		err := capture(&c, string(deltas[i].Path), e, store, e.Size <= room && room > 0)
		room -= store.Size() - had
		if err != nil {
			return err
		}
		if recent(e.Ctime, now) || e.HasBlob() && store.Cost(e.Hash) == 0 {
			e.Ctime = 0
		}
	}
	return store.Flush()
}

func capture(c *cursor, path string, e *Entry, store *blobs.Store, keep bool) error {
	d, name, err := c.seek(path)
	if err == nil && e.Kind == Link {
		var target string
		target, err = d.readlink(name)
		e.Target = Text(target)
	} else if err == nil {
		f, opened, openErr := d.read(name)
		if err = openErr; err == nil {
			defer func() { _ = f.Close() }()
			if opened.Size <= 2*e.Size+4096 { // else it is growing fast, and the next scan sees that
				*e = opened
			}
			e.Hash, err = store.Put(f, e.Size, keep)
			return err
		}
	}
	switch {
	case gone(err):
		*e = Entry{}
	case errors.Is(err, fs.ErrPermission):
		e.Skip = Unreadable
	case err != nil:
		return &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return nil
}

// recent reports whether a later write could leave the same timestamp: clocks
// of file systems tick every few milliseconds, or on some every two seconds.
func recent(ctime int64, now time.Time) bool {
	tick := 50 * time.Millisecond
	if ctime%int64(time.Second) == 0 {
		tick = 3 * time.Second
	}
	return ctime > now.Add(-tick).UnixNano()
}
