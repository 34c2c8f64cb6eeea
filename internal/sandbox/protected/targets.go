package protected

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// targets returns, in order, the paths that are protected because of what points to them: a
// symlink with a protected name, a .git file, or git's config. They need not exist.
func (t *Tracker) targets() []workspace.Unit {
	all := slices.Clone(t.links)
	for _, r := range t.repositories {
		all = append(all, r.targets...)
	}
	slices.SortStableFunc(all, func(a, b workspace.Unit) int { return strings.Compare(a.Path, b.Path) })
	return all
}

// currentTargets is targets for a Guard, under which the user may change git's config.
func (t *Tracker) currentTargets() []workspace.Unit {
	t.mu.Lock()
	defer t.mu.Unlock()
	for top := range t.repositories {
		t.updateRepository(top)
	}
	return t.targets()
}

// A repository holds the targets of one work tree, as of one version of its config and hooks.
type repository struct {
	dir      string // the common git directory
	modified [2]time.Time
	targets  []workspace.Unit
}

func modified(gitDir string) (times [2]time.Time) {
	for i, name := range []string{"config", "hooks"} {
		if info, err := os.Stat(filepath.Join(gitDir, name)); err == nil {
			times[i] = info.ModTime()
		}
	}
	return times
}

// updateRepository reads the targets of the work tree at top, unless they are known.
func (t *Tracker) updateRepository(top string) {
	r, known := t.repositories[top]
	if known && r.modified == modified(r.dir) {
		return
	}
	r = repository{dir: git.CommonDir(git.Dir(top))}
	r.modified = modified(r.dir)
	project := top
	if root := t.layout.Root(); workspace.Within(top, root) {
		project = root
	}
	for _, path := range git.Controls(top, t.userSettings()) {
		r.targets = t.addTarget(r.targets, path, project)
	}
	t.repositories[top] = r
}

// addLink adds the targets of a symlink that has a protected name, or the first part of one.
func (t *Tracker) addLink(link string) {
	for _, name := range append([]string{""}, workspace.NamesBeneath(filepath.Base(link))...) {
		if unit, ok := t.layout.Unit(filepath.Join(link, name)); ok {
			t.links = t.addTarget(t.links, unit.Path, unit.Project)
		}
	}
}

// addTarget adds path and where it leads, as far as no name protects them already.
func (t *Tracker) addTarget(targets []workspace.Unit, path, project string) []workspace.Unit {
	root := t.layout.Root()
	for _, path := range []string{path, workspace.Resolve(path)} {
		unit := workspace.Unit{Path: path, Project: project}
		writable := workspace.Within(root, path) || workspace.Within(t.linked, path)
		if writable && !workspace.Within(path, root) && !t.layout.Protected(path) && !slices.Contains(targets, unit) {
			targets = append(targets, unit)
		}
	}
	return targets
}
