package protected

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// builder collects Mounts, and the inode at each of their paths.
type builder struct {
	Mounts
	inodes []os.FileInfo
}

// add appends path to list once, and returns its FileInfo, or nil if it is missing. If a parent
// cannot be searched, that is added instead, since its owner could chmod it and get in.
func (b *builder) add(list *[]string, path string) os.FileInfo {
	info, err := os.Lstat(path)
	if os.IsPermission(err) && path != filepath.Dir(path) {
		return b.add(list, filepath.Dir(path))
	}
	if err == nil && !slices.Contains(*list, path) {
		*list, b.inodes = append(*list, path), append(b.inodes, info)
	}
	return info
}

// protect adds path and, if it is a symlink, what it leads to.
func (b *builder) protect(list *[]string, path string) {
	if info := b.add(list, path); info != nil && info.Mode()&os.ModeSymlink != 0 {
		b.add(list, workspace.Resolve(path))
	}
}

// workTree protects the repository behind a .git entry, which is the directory
// itself or a file that points to it.
func (b *builder) workTree(root, dotGit string) {
	dir := dotGit
	if info, err := os.Lstat(dotGit); err != nil || !info.IsDir() {
		dir = git.Dir(filepath.Dir(dotGit))
	}
	if dir != dotGit {
		b.add(&b.GitConfig, dotGit)
	}
	if dir != "" && workspace.Within(root, dir) {
		b.repository(dir)
	}
}

func (b *builder) repository(dir string) {
	if dir == "" || b.add(&b.Pin, dir) == nil {
		return
	}
	for _, name := range workspace.GitControls {
		list := &b.GitConfig
		if name == "hooks" {
			list = &b.Protect
		}
		b.protect(list, filepath.Join(dir, name))
	}
}

// A repository holds the targets of one work tree, as of one version of its config.
type repository struct {
	watched []string // a change to one of these may change the targets
	stamps  []time.Time
	targets []workspace.Unit
}

// targets returns the paths that are protected because of what points to them: a symlink
// with a protected name, a .git file, or git's config. They need not exist.
func (t *Tracker) targets() []workspace.Unit {
	all := slices.Clone(t.links)
	for top, r := range t.repositories {
		if r.watched == nil || !slices.Equal(r.stamps, stamps(r.watched)) {
			*r = t.readRepository(top)
		}
		all = append(all, r.targets...)
	}
	return all
}

func (t *Tracker) readRepository(top string) (r repository) {
	common := git.CommonDir(git.Dir(top))
	r.watched = []string{filepath.Join(common, "config"), filepath.Join(common, "hooks")}
	r.stamps = stamps(r.watched)
	project := top
	if root := t.layout.Root(); workspace.Within(top, root) {
		project = root
	}
	for _, path := range git.Controls(top, t.userSettings()) {
		r.targets = t.addTarget(r.targets, path, project)
	}
	return r
}

func stamps(paths []string) []time.Time {
	times := make([]time.Time, len(paths))
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil {
			times[i] = info.ModTime()
		}
	}
	return times
}

// addTarget adds path and where it leads, as far as no name protects them already.
func (t *Tracker) addTarget(targets []workspace.Unit, path, project string) []workspace.Unit {
	root := t.layout.Root()
	for _, path := range []string{path, workspace.Resolve(path)} {
		unit := workspace.Unit{Path: path, Project: project}
		writable := workspace.Within(root, path) || t.linked != "" && workspace.Within(t.linked, path)
		if writable && !workspace.Within(path, root) && !t.layout.Protected(path) && !slices.Contains(targets, unit) {
			targets = append(targets, unit)
		}
	}
	return targets
}

// addLink adds the targets of a symlink that has a protected name, or the first part of one.
func (t *Tracker) addLink(link string) {
	for _, name := range append([]string{""}, workspace.NamesBeneath(filepath.Base(link))...) {
		if unit, ok := t.layout.Unit(filepath.Join(link, name)); ok {
			t.links = t.addTarget(t.links, unit.Path, unit.Project)
		}
	}
}
