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
	Root  Root
	Rules *Rules
	Index *Index
	// Only limits the scan to these paths, what they hold, and the directories above them.
	Only []string
	// MaxFiles and MaxBytes end the scan early. Zero means no limit. Git's files do not count.
	MaxFiles, MaxBytes int64
	// Bytes is the size of the files that Run saw and whose content is copied.
	Bytes atomic.Int64

	only    map[string][]string
	files   atomic.Int64
	stop    context.CancelCauseFunc
	workers chan struct{}
	mu      sync.Mutex
	deltas  []Delta
}

// Run returns, in order, the paths that may have changed. It opens no file:
// Capture completes the deltas.
func (s *Scan) Run(ctx context.Context) ([]Delta, error) {
	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	s.workers = make(chan struct{}, min(runtime.GOMAXPROCS(0), 8))
	if s.MaxFiles == 0 {
		s.MaxFiles, s.MaxBytes = math.MaxInt32-1, math.MaxInt64
	}
	s.narrow()
	e, err := outside.lstat(s.Root.Dir)
	if err == nil && e.Kind != Dir {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: s.Root.Dir, Err: err}
	}
	// With no index there is nothing to compare with, and nothing counts as new.
	s.scanDir(ctx, outside, s.Root.Dir, ".", e, 0, s.Index.Get(".").Kind == Absent)
	known := s.Index.Get(LinkedGit)
	if e, err := outside.lstat(s.Root.Git); err != nil || e.Kind != Dir {
		s.replace(LinkedGit, known, Entry{}, true)
	} else if s.only == nil || slices.Contains(s.only["."], LinkedGit) {
		s.scanDir(ctx, outside, s.Root.Git, LinkedGit, e, 0, known.Kind == Absent)
	}
	slices.SortFunc(s.deltas, func(a, b Delta) int { return Compare(a.Path, b.Path) })
	return s.deltas, context.Cause(ctx)
}

// narrow lists, for each directory above a path in Only, the names to look at.
func (s *Scan) narrow() {
	if len(s.Only) == 0 || slices.Contains(s.Only, ".") {
		return
	}
	s.only = map[string][]string{}
	for _, path := range s.Only {
		for dir, name := Split(path); dir != "" && !slices.Contains(s.only[dir], name); dir, name = Split(dir) {
			s.only[dir] = append(s.only[dir], name)
		}
	}
	for dir := range s.only {
		if slices.ContainsFunc(s.Only, func(path string) bool { return Within(path, dir) }) {
			delete(s.only, dir)
		}
	}
}

func (s *Scan) emit(path string, before, after Entry, quiet bool) {
	if before == after {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deltas = append(s.deltas, Delta{Path: Text(path), Before: before, After: after, Quiet: quiet})
}

// replace notes a new state that has nothing visible beneath it.
func (s *Scan) replace(path string, before, after Entry, quiet bool) {
	s.emit(path, before, after, quiet)
	for child, e := range s.Index.Beneath(path) {
		s.emit(child, e, Entry{}, quiet || after.Kind == Dir)
	}
}

func (s *Scan) scanDir(ctx context.Context, parent dir, name, path string, e Entry, depth int, quiet bool) {
	before, names, inGit := s.Index.Get(path), slices.Clone(s.only[path]), GitDir(path) != ""
	// Objects never change, so the time of their directory vouches for them all.
	if !inGit || !s.Index.holdsLooseObjects(path) || names != nil || recent(e.Ctime, time.Now()) {
		e.Ctime = 0
	}
	if ctx.Err() != nil || e.Ctime != 0 && e == before {
		return
	}
	if depth > maxDepth {
		e.Skip = Unreadable
	}
	if e.Skip != Kept {
		s.replace(path, before, e, quiet)
		return
	}
	limit := int(s.MaxFiles)
	if inGit {
		limit = math.MaxInt32
	}
	v, err := enter(parent, name, e, toRead)
	if err == nil {
		defer v.leave()
		if names == nil {
			names, err = v.names(limit)
		}
	}
	// A directory that is kept stays so, or a command could hide its work with a tag.
	mayBeCache := depth > 0 && !inGit && (before.Kind != Dir || before.Skip != Kept) &&
		(s.only != nil || slices.Contains(names, CacheTag))
	switch {
	case depth > 0 && gone(err):
		s.replace(path, before, Entry{}, quiet)
	case depth > 0 && errors.Is(err, fs.ErrPermission):
		e.Skip = Unreadable
		s.replace(path, before, e, quiet)
	case err != nil:
		s.stop(&fs.PathError{Op: "read", Path: path, Err: err})
	case !inGit && s.files.Add(int64(len(names))) > s.MaxFiles:
		s.stop(ErrFiles)
	case mayBeCache && v.tagged() && !s.Rules.Include.Match(path) && !s.Rules.keeps(path):
		e.Skip = Cache
		s.replace(path, before, e, quiet)
	default:
		s.emit(path, before, e, quiet)
		s.list(ctx, v.dir, path, names, inGit, depth, quiet || before.Kind == Dir && before.Skip != e.Skip)
	}
}

// list compares the entries of an open directory. It is the hot loop.
func (s *Scan) list(ctx context.Context, d dir, path string, names []string, inGit bool, depth int, quiet bool) {
	var (
		known   = s.Index.dirs[path]
		missing = len(known)
		bytes   int64
		workers sync.WaitGroup
	)
	defer workers.Wait()
	for i, name := range names {
		if name == LinkedGit {
			continue
		}
		e, err := d.lstat(name)
		if err != nil && !gone(err) { // no permission, or a dead mount
			e, err = Entry{Kind: Special}, nil
		}
		old, seen := known[name], false
		if e.Skip, seen = s.Rules.classify(path, name, &e, old, inGit); err != nil || !seen {
			names[i] = ""
			continue
		}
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
		if e.HasBlob() && !inGit {
			bytes += e.Size
		}
		if old == nil {
			s.emit(join(path, name), Entry{}, e, quiet)
		} else if old.Ctime != e.Ctime || old.Skip != e.Skip || !old.SameFile(e) {
			s.replace(join(path, name), *old, e, quiet)
		}
	}
	if s.Bytes.Add(bytes) > s.MaxBytes {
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
		_, found := slices.BinarySearch(names, name)
		if !found && name != LinkedGit && (s.only[path] == nil || slices.Contains(s.only[path], name)) {
			s.replace(join(path, name), *old, Entry{}, quiet)
		}
	}
}
