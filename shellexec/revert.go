package shellexec

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// mustRevert reports whether a change is one that the sandbox should have stopped.
func (c *call) mustRevert(w journal.Write) bool {
	abs := filepath.Join(c.config.Root, w.Path)
	covers := func(dir string) bool { return workspace.Within(dir, abs) }
	switch {
	case c.config.isRecord(abs), c.blockedByMounts(abs), w.Op == journal.Delete && c.stillHidden(abs):
		return false
	case w.Op != journal.Modify && workspace.IsClientConfig(w.Path) && c.onlyMoved(w.Path):
		return false
	case workspace.IsGitControl(w.Path):
		return c.tampersWithGit(w)
	case w.Op != journal.Delete && !c.grant.GitConfig && !c.grant.Repository && slices.ContainsFunc(c.shields.GitConfig, covers):
		return true // a .git file, or a config that git reaches through one or through a link
	}
	// The protected mounts include what protected and hidden links lead to.
	return c.config.layout.Protected(abs) || c.config.layout.Concealed(abs) || c.linksClientConfig(abs) ||
		slices.ContainsFunc(c.shields.Hide, covers) || slices.ContainsFunc(c.shields.Protect, covers)
}

// noteReverted tells what was reverted after a call, which is this one or not.
func (c *call) noteReverted(change journal.Change, which string) {
	if len(change.Reverted) > 0 {
		var paths []string
		for _, w := range change.Reverted {
			paths = append(paths, w.Path)
		}
		c.result.note("Put back as before %s, since commands may not change or create protected files: %s. The user must make such changes. "+
			"Tell the user: if the edit was their own, they get it back with `sinkguard undo --put-back %s`.", which, listPaths(paths), change.ID)
	}
	if change.RestoredGitDir != "" {
		c.result.note("The git repository, or a part of it, was removed during %s, without the user's approval, so it was put back in %s. Tell the user.", which, change.RestoredGitDir)
	}
}

// linksClientConfig reports whether abs is where a link takes one of the root's
// client configs, or is a link such as .cursor to a directory that holds one.
func (c *call) linksClientConfig(abs string) bool {
	if c.record.configs == nil {
		for _, name := range workspace.ClientConfigs() {
			c.record.configs = append(c.record.configs, workspace.Resolve(filepath.Join(c.config.Root, name)))
		}
	}
	return slices.Contains(c.record.configs, abs) || slices.ContainsFunc(workspace.ClientConfigs(), func(config string) bool {
		folder, name := path.Split(config)
		if !strings.EqualFold(path.Clean(folder), filepath.Base(abs)) {
			return false
		}
		_, linkErr := os.Readlink(abs)
		_, statErr := os.Stat(filepath.Join(abs, name))
		return linkErr == nil && statErr == nil
	})
}

// renameNewConfigs deals with client configs that a call made in directories which
// the journal leaves out. No copy of them is kept, so they are renamed.
func (c *call) renameNewConfigs(change *journal.Change) {
	if c.work.File != nil {
		return
	}
	var renamed, left []string
	for _, abs := range c.session.executor.shields.Current().Protect {
		rel, inside := workspace.Rel(c.config.Root, abs)
		if !inside || !workspace.IsClientConfig(rel) || c.config.isRecord(abs) || slices.Contains(c.shields.Protect, abs) {
			continue
		}
		if _, moved := c.moveOf(rel); moved {
			continue
		}
		if change != nil && slices.ContainsFunc(change.Reverted, func(w journal.Write) bool { return w.Path == rel }) {
			continue
		}
		if c.renameNewConfig(rel) {
			renamed = append(renamed, rel)
		} else {
			left = append(left, rel)
		}
	}
	if len(renamed) > 0 {
		c.result.note("Put back by renaming to NAME.%s, since commands may not create protected files: %s. The user must make such changes.", c.record.id, listPaths(renamed))
	}
	if len(left) > 0 {
		c.result.note("MCP client configs have appeared, and were NOT put back: %s. Tell the user to check them.", listPaths(left))
	}
}

// renameNewConfig renames a file, unless it seems older than the call.
func (c *call) renameNewConfig(rel string) bool {
	const clockTick = 20 * time.Millisecond
	root, err := os.OpenRoot(c.config.Root)
	if err != nil {
		return false
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(rel)
	return err == nil && info.ModTime().After(c.record.began.Add(-clockTick)) && root.Rename(rel, rel+"."+c.record.id) == nil
}

// stillHidden reports whether a hidden file has only moved, as with its directory.
func (c *call) stillHidden(abs string) bool {
	before := c.record.hidden[abs]
	return before != nil && slices.ContainsFunc(c.session.executor.shields.Current().Hide, func(path string) bool {
		now, err := os.Lstat(path)
		return err == nil && os.SameFile(before, now)
	})
}

// A nestedConfig is the client config of a project below the root.
type nestedConfig struct {
	path    string // from the root
	content string
	name    string // from the project's directory
	project os.FileInfo
}

// nestedConfigs returns the configs that may move with their project: those that
// are no link, and that only their name protects.
func (s *resolvedConfig) nestedConfigs(shields protected.Mounts) (configs []nestedConfig) {
	const largest = 1 << 20
	for _, abs := range shields.Protect {
		rel, _ := workspace.Rel(s.Root, abs)
		project, ok := workspace.ClientProject(rel)
		if !ok || project == "." || s.layout.Listed(abs) || workspace.Resolve(abs) != abs {
			continue
		}
		info, err := os.Lstat(filepath.Join(s.Root, project))
		if content := workspace.ReadRegular(abs, largest); err == nil && content != nil && len(content) < largest {
			configs = append(configs, nestedConfig{rel, string(content), rel[len(project):], info})
		}
	}
	return configs
}

// A move is the old and the new place of a nested config, from the root.
type move struct{ from, to string }

// moveOf finds the move that starts or ends at rel, of a client config that is
// unchanged, in a project directory that was renamed.
func (c *call) moveOf(rel string) (move, bool) {
	r := c.record
	if r.moved == nil && len(r.nested) > 0 {
		r.moved = map[string]move{}
		for _, now := range c.config.nestedConfigs(c.session.executor.shields.Current()) {
			for _, was := range r.nested {
				if was.path != now.path && was.name == now.name && was.content == now.content && os.SameFile(was.project, now.project) {
					r.moved[was.path] = move{was.path, now.path}
					r.moved[now.path] = r.moved[was.path]
				}
			}
		}
	}
	m, ok := r.moved[rel]
	return m, ok
}

// onlyMoved reports whether the config at rel may stay moved. The journal must
// agree: what lay on the disk as the call began may be the work of a running job.
func (c *call) onlyMoved(rel string) bool {
	m, ok := c.moveOf(rel)
	return ok && c.record.recording.Moved(m.from, m.to)
}

// blockedByMounts reports whether the kernel kept the call from a path, and from
// moving the directories above it. A change there is the user's, made meanwhile.
func (c *call) blockedByMounts(abs string) bool {
	if c.config.Tier != sandbox.Namespaces {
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
		return dir == c.config.Root
	})
}

// tampersWithGit tells a change to a repository's hooks or config from the
// removal of a repository, and from what git writes for a new work tree or submodule.
func (c *call) tampersWithGit(w journal.Write) bool {
	name := path.Base(w.Path)
	top, inside, _ := strings.Cut("/"+w.Path, "/.git/")
	nested := strings.HasPrefix(inside, "modules/") || strings.HasPrefix(inside, "worktrees/")
	switch {
	case w.Op == journal.Create && (name == "hooks" && isDir(filepath.Join(c.config.Root, w.Path)) || strings.HasSuffix(name, ".sample")):
		return false
	case nested && w.Op == journal.Create:
		return name != "config" && name != "commondir"
	case w.Op == journal.Delete:
		holder, _, _ := strings.Cut(inside, "hooks/")
		_, err := os.Lstat(filepath.Join(c.config.Root, top, ".git", path.Dir(holder), "HEAD"))
		if err != nil {
			return false
		}
	}
	return !c.grant.GitConfig || !strings.HasPrefix(name, "config")
}
