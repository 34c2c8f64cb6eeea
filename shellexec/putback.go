package shellexec

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/journal"
)

// mustPutBack reports whether a change is one that the sandbox should have stopped.
func (c *call) mustPutBack(w journal.Write) bool {
	abs := filepath.Join(c.site.Root, w.Path)
	covers := func(dir string) bool { return workspace.Within(dir, abs) }
	switch {
	case c.site.isRecord(abs), c.outOfReach(abs), w.Op == journal.Delete && c.stillHidden(abs):
		return false
	case workspace.IsGitControl(w.Path):
		return c.tampersWithGit(w)
	}
	return c.site.layout.Protected(abs) || c.site.layout.Concealed(abs) || slices.ContainsFunc(c.shields.Hide, covers)
}

// stillHidden reports whether a hidden file has only moved, as with its folder.
func (c *call) stillHidden(abs string) bool {
	before := c.record.hidden[abs]
	return before != nil && slices.ContainsFunc(c.session.executor.shields.Current().Hide, func(path string) bool {
		now, err := os.Lstat(path)
		return err == nil && os.SameFile(before, now)
	})
}

// outOfReach reports whether the kernel kept the call from a path, and from
// moving the folders above it. A change there is the user's, made meanwhile.
func (c *call) outOfReach(abs string) bool {
	if c.site.Tier != sandbox.Namespaces {
		return false
	}
	set := c.mounts()
	mounted := slices.Concat(set.Protect, set.Hide, set.GitConfig)
	return slices.ContainsFunc(mounted, func(mount string) bool {
		if !workspace.Within(mount, abs) {
			return false
		}
		dir := filepath.Dir(mount)
		for slices.Contains(set.Pin, dir) {
			dir = filepath.Dir(dir)
		}
		return dir == c.site.Root
	})
}

// tampersWithGit tells a change to a repository's hooks or config from the
// removal of a repository, and from what git writes for a new work tree or submodule.
func (c *call) tampersWithGit(w journal.Write) bool {
	name := path.Base(w.Path)
	top, inside, _ := strings.Cut("/"+w.Path, "/.git/")
	nested := strings.HasPrefix(inside, "modules/") || strings.HasPrefix(inside, "worktrees/")
	switch {
	case w.Op == journal.Create && (name == "hooks" && isDir(filepath.Join(c.site.Root, w.Path)) || strings.HasSuffix(name, ".sample")):
		return false
	case nested && w.Op == journal.Create:
		return name != "config" && name != "commondir"
	case w.Op == journal.Delete:
		holder, _, _ := strings.Cut(inside, "hooks/")
		_, err := os.Lstat(filepath.Join(c.site.Root, top, ".git", path.Dir(holder), "HEAD"))
		if err != nil {
			return false
		}
	}
	return !c.grant.GitConfig || !strings.HasPrefix(name, "config")
}
