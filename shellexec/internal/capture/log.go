package capture

import (
	"io"
	"os"
	"regexp"
	"sync"
)

const (
	// MaxSaved is the most that one saved file holds.
	MaxSaved = 16 << 20
	// maxHeld is how much a log holds in memory before it needs a file.
	maxHeld = 64 << 10
)

// Log keeps whole, up to [MaxSaved], what Buffers may cut. It is safe for concurrent use.
type Log struct {
	create func() (*os.File, error)

	mu      sync.Mutex
	current *Segment
}

// NewLog returns a log that calls create when it needs a file to read and write.
func NewLog(create func() (*os.File, error)) *Log {
	return &Log{create: create, current: &Segment{create: create}}
}

func (l *Log) write(p []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.current
	if int64(len(p)) > MaxSaved-s.size {
		p, s.Partial = p[:MaxSaved-s.size], true
	}
	if s.size += int64(len(p)); s.size <= maxHeld {
		s.held = append(s.held, p...)
	} else if len(p) > 0 && s.spill() == nil {
		_, s.err = s.file.Write(p)
	}
}

// Match reports whether pattern matches in the current segment. Each call reads
// only what is new since the last with that pattern, and a little before it.
func (l *Log) Match(pattern *regexp.Regexp) bool {
	const overlap = 4 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.current
	if s.file == nil {
		return pattern.Match(s.held)
	}
	if s.pattern != pattern {
		s.pattern, s.searched = pattern, 0
	}
	unread, _ := io.ReadAll(io.NewSectionReader(s.file, max(0, s.searched-overlap), s.size)) // what it could read
	s.searched = s.size
	return pattern.Match(unread)
}

// Rotate returns what was written since the last Rotate.
func (l *Log) Rotate() *Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.current
	l.current = &Segment{create: l.create}
	return s
}

// Segment is a stretch of a log.
type Segment struct {
	// Partial is set if it holds only the first MaxSaved bytes.
	Partial bool

	create func() (*os.File, error)
	held   []byte
	file   *os.File
	size   int64
	err    error

	pattern  *regexp.Regexp
	searched int64
}

func (s *Segment) spill() error {
	if s.file == nil && s.err == nil {
		if s.file, s.err = s.create(); s.err == nil {
			_, s.err = s.file.Write(s.held)
		}
		s.held = nil
	}
	return s.err
}

// Close ends the segment, and returns the name of its file if it has one. With
// save, it makes one. saved is false if that file is missing something but its end.
func (s *Segment) Close(save bool) (name string, saved bool) {
	saved = save && s.spill() == nil
	if s.file == nil {
		return "", false
	}
	return s.file.Name(), s.file.Close() == nil && saved
}
