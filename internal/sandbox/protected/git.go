package protected

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// isGitConfig reports whether a protected path is a repository's config.
func isGitConfig(path string) bool {
	if name := filepath.Base(path); name != "config" && name != "config.worktree" {
		return false
	}
	dir := filepath.Dir(path)
	return filepath.Base(dir) == ".git" || workspace.Exists(filepath.Join(dir, "HEAD"))
}

// isGitsOwn reports whether a change is one that git makes in its own directory, and that runs nothing.
func (g *Guard) isGitsOwn(f *intercept.File, path string, unit workspace.Unit, a action) bool {
	if !strings.Contains(unit.Path, "/.git/") || program(f.Argv()) != "git" {
		return false
	}
	if a == take {
		return filepath.Base(filepath.Dir(unit.Project)) == "worktrees"
	}
	return f.Op == intercept.Mkdir || strings.HasSuffix(path, ".sample") || f.Op == intercept.Chmod && isGitConfig(path)
}

// replace handles the rename of a file over a protected one, where the new content is
// known. It adds that to d, unless the change is git's bookkeeping, which it makes.
func (g *Guard) replace(f *intercept.File, d *Denial) error {
	info, err := os.Lstat(f.From)
	// The command chooses both paths, and this process can read more than it may.
	readable := (g.belowRoot(f.From) || filepath.Dir(f.From) == filepath.Dir(f.Path)) && !g.hides(f.From)
	if err != nil || !info.Mode().IsRegular() || info.Size() > git.MaxConfig || !readable || !f.Type.IsRegular() {
		return d
	}
	before, after := workspace.ReadRegular(f.Path, git.MaxConfig), workspace.ReadRegular(f.From, git.MaxConfig)
	d.Change = changedLines(string(before), string(after))
	if !isGitConfig(f.Path) || f.From != f.Path+".lock" {
		return d
	}
	old, _ := git.ParseConfig(before)
	settings, ok := git.ParseConfig(after)
	if ok && git.OnlyBookkeeping(old, settings) {
		return g.writeConfig(f, after)
	}
	// Whoever sets core.hooksPath goes on to fill it.
	unit, _ := g.Unit(f.Path)
	if hooks := git.HooksPath(unit.Project, settings); hooks != git.HooksPath(unit.Project, old) && g.belowRoot(hooks) {
		if named, ok := g.Unit(hooks); ok {
			hooks = named.Path
		}
		d.Needs = append(d.Needs, hooks)
	}
	return d
}

// writeConfig does git's rename of its lock file by writing the content that was checked.
// The lock file could still change, and a mount on the config holds only for its inode.
func (g *Guard) writeConfig(f *intercept.File, content []byte) error {
	write := *f
	write.Op, write.From, write.Flags = intercept.Write, "", os.O_WRONLY|os.O_CREATE
	g.BeforeWrite(&write)
	g.BeforeWrite(&intercept.File{Process: f.Process, Op: intercept.Remove, Path: f.From, Exists: true})
	g.allowed[f.Path] = true
	dir, err := os.OpenRoot(filepath.Dir(f.Path))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	config, err := dir.OpenFile(filepath.Base(f.Path), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if _, err = config.Write(content); err == nil {
		err = config.Truncate(int64(len(content)))
	}
	if err := errors.Join(err, config.Close(), dir.Remove(filepath.Base(f.From))); err != nil {
		return err
	}
	return intercept.SkipCall
}

// changedLines returns the added and removed lines of a diff, or the start of them.
func changedLines(before, after string) string {
	const shown = 2000
	var lines strings.Builder
	_, hunks, _ := strings.Cut(udiff.Unified("a", "b", before, after), "\n@@")
	for line := range strings.Lines(hunks) {
		if line[0] == '+' || line[0] == '-' {
			lines.WriteString(line[:1] + " " + strings.TrimSpace(line[1:]) + "\n")
		}
	}
	if lines.Len() > shown {
		return lines.String()[:shown] + "\n[the rest is not shown]"
	}
	return strings.TrimSpace(lines.String())
}
