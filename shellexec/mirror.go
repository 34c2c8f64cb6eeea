package shellexec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/mirror"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// exposedMirror reports whether the mirror lies where commands may write.
func (s *resolvedConfig) exposedMirror() bool {
	return s.insideGrant(s.MirrorDir) && !workspace.Within(s.StateDir, s.MirrorDir)
}

// aboveMirror returns the directories by moving which a command could swap the
// mirror for another, outermost first.
func (s *resolvedConfig) aboveMirror() (dirs []string) {
	if s.exposedMirror() {
		for dir := filepath.Dir(s.MirrorDir); dir != s.Root && s.insideGrant(filepath.Dir(dir)); dir = filepath.Dir(dir) {
			dirs = slices.Insert(dirs, 0, dir)
		}
	}
	return dirs
}

// A tail follows a file that a script has open for writing. Several redirections
// may lead to it at once, and each byte is mirrored only once.
type tail struct {
	entry   *mirror.Entry
	file    *os.File // nil if it cannot be read
	copied  int64
	writers int
}

func (t *tail) size() int64 {
	info, err := t.file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// end mirrors what the file has gained, and leaves the entry open.
func (t *tail) end() error {
	if t.file == nil {
		return errors.New("the file cannot be read")
	}
	return errors.Join(t.entry.CopyFrom(t.file, t.copied, max(0, t.size()-t.copied)), t.file.Close())
}

// onWrite mirrors one step of a write.
func (c *call) onWrite(w worker.Write, file *os.File) error {
	next := &tail{file: file, writers: 1}
	if c.record == nil {
		_ = file.Close()
		return errors.New("the call was to write nothing")
	}
	open := c.record.tails[w.Path]
	if w.Phase == worker.Written {
		if open != nil {
			if open.writers--; open.writers == 0 {
				c.endTail(w.Path)
			}
		}
		return nil
	}
	if open != nil {
		next.writers += open.writers
		if w.Phase == worker.Appending && sameFile(open.file, file) {
			open.writers++
			return file.Close()
		}
		c.endTail(w.Path)
	}

	var err error
	if next.entry, err = c.beginEntry(w); err != nil {
		_ = file.Close()
		return err
	}
	if c.work.File != nil {
		_, err := next.entry.Write(c.work.File.Content)
		return cmp.Or(err, next.entry.Close())
	}
	if c.record.recording != nil {
		c.record.recording.Wrote(w.Path)
	}
	if w.Phase == worker.Appending {
		next.copied = next.size()
	}
	c.record.tails[w.Path] = next
	return nil
}

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (c *call) beginEntry(w worker.Write) (*mirror.Entry, error) {
	if last := c.record.last; last != nil && c.record.lastPath == w.Path && w.Phase == worker.Appending && last.Again() {
		c.record.last = nil
		return last, nil
	}
	c.closeLast()
	if dir := c.config.MirrorDir; c.config.exposedMirror() && workspace.Resolve(dir) != dir {
		return nil, fmt.Errorf("%s has become a link", dir)
	}
	entry, err := c.session.executor.mirror.Begin(w.Path, w.Phase == worker.Overwriting, c.record.id)
	if err == nil && c.confirmed {
		entry.Uncap()
	}
	return entry, err
}

func (c *call) endTail(path string) {
	r := c.record
	t := r.tails[path]
	delete(r.tails, path)
	c.closeLast()
	r.last, r.lastPath = t.entry, path
	err := t.end()
	c.noteMirror(path, err)
	if err != nil || !t.entry.Again() {
		c.closeLast()
	}
}

func (c *call) closeLast() {
	if r := c.record; r.last != nil {
		c.noteMirror(r.lastPath, r.last.Close())
		r.last = nil
	}
}

func (c *call) noteMirror(path string, err error) {
	if err != nil && !c.record.mirrorFailed {
		c.record.mirrorFailed = true
		c.result.note("The mirror of %s is incomplete: %s.", text.Line(path), text.Line(err.Error()))
	}
}

// endMirror completes the call's writes in the mirror.
func (c *call) endMirror() {
	for path := range c.record.tails {
		c.endTail(path)
	}
	c.closeLast()
	if was := c.record.mirror; was != nil {
		if now, _ := os.Lstat(c.config.MirrorDir); !os.SameFile(was, now) {
			c.result.note("The mirror, %s, was moved or removed, and cannot be put back. Tell the user.", text.Line(c.config.MirrorDir))
		}
	}
}
