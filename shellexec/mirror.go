package shellexec

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// exposedMirror reports whether the mirror lies where commands may write.
func (s *resolvedConfig) exposedMirror() bool {
	return s.insideGrant(s.MirrorDir) && !workspace.Within(s.StateDir, s.MirrorDir)
}

// aboveMirror returns the directories by moving which a command could swap the
// mirror for another, outermost first.
func (s *resolvedConfig) aboveMirror() (dirs []string) {
	if s.exposedMirror() {
		dir := filepath.Dir(s.MirrorDir)
		for ; dir != s.Root && s.insideGrant(filepath.Dir(dir)); dir = filepath.Dir(dir) {
			dirs = slices.Insert(dirs, 0, dir)
		}
	}
	return dirs
}

// beginMirror starts the call's recorder. With no listener to report opens, it
// notes the files that the script names.
func (c *call) beginMirror() error {
	if dir := c.config.MirrorDir; c.config.exposedMirror() && workspace.Resolve(dir) != dir {
		return mirrorRefusal("the workspace", fmt.Errorf("%s has become a link", dir))
	}
	c.mirror = c.session.executor.mirror.Record(c.config.Root, c.record.id, c.confirmed)
	for _, out := range c.outputs {
		if path := workspace.Resolve(out.Path); workspace.Within(c.config.Root, path) {
			if err := c.mirror.Expect(path, !out.Append); err != nil {
				return mirrorRefusal(path, err)
			}
		}
	}
	return nil
}

func mirrorRefusal(what string, err error) *Refusal {
	return &Refusal{
		Reason:     policy.Limit,
		Detail:     text.Line(fmt.Sprintf("%s was left as it is, because its mirror cannot be written: %v", what, err)),
		Suggestion: "Tell the user, who can free disk space or set shell.mirror_dir.",
	}
}

// mirrorFile hears of every change that is about to be made, and mirrors those of
// tee and of the script's own redirections. It returns a refusal if it cannot.
func (c *call) mirrorFile(f *intercept.File, redirection bool) *Refusal {
	if c.mirror == nil || !workspace.Within(c.config.Root, f.Path) && f.Op != intercept.Rename {
		return nil
	}
	switch f.Op {
	case intercept.Rename:
		c.mirror.Moving(f.From)
		c.mirror.Moving(f.Path)
	case intercept.Remove, intercept.Chmod:
		c.mirror.Moving(f.Path)
	case intercept.Truncate:
		c.mirror.Unfollow(f.Path)
	case intercept.Write:
		if !redirection && !isTee(f) {
			c.mirror.Unfollow(f.Path)
		} else if willOpen(f) {
			if err := c.mirror.Follow(f.Path, f.Flags&(os.O_TRUNC|os.O_EXCL) != 0); err != nil {
				return mirrorRefusal(f.Path, err)
			}
		}
	}
	return nil
}

func isTee(f *intercept.File) bool {
	return f.Flags&(os.O_TRUNC|os.O_APPEND) != 0 && slices.Contains([]string{"tee", "gtee"}, filepath.Base(f.Argv()[0]))
}

// willOpen reports whether an open will reach a regular file, so that one that
// fails leaves no separator.
func willOpen(f *intercept.File) bool {
	path := f.Path
	if !f.Exists {
		path = filepath.Dir(path)
	} else if !f.Type.IsRegular() || f.Flags&os.O_EXCL != 0 {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir() != f.Exists && (info.Mode()&0o222 != 0 || os.Geteuid() == 0)
}

// endMirror completes the call's writes in the mirror.
func (c *call) endMirror() {
	if c.mirror == nil {
		return
	}
	if err := c.mirror.Close(); err != nil {
		c.result.note("The mirror is incomplete: %s.", text.Line(err.Error()))
	}
	if was := c.record.mirror; was != nil {
		if now, _ := os.Lstat(c.config.MirrorDir); !os.SameFile(was, now) {
			c.result.note("The mirror, %s, was moved or removed, and cannot be put back. Tell the user.",
				text.Line(c.config.MirrorDir))
		}
	}
}
