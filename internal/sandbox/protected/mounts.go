package protected

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// Mounts lists the paths that need a protected mount at one moment.
type Mounts struct {
	Pin, Protect, Hide []string
	// GitConfig is protected too, except for a call that may write git's config.
	GitConfig []string
	// Key changes when a path is added, removed or replaced. A mount holds for
	// one inode, so mounts made under another key are stale.
	Key int
	// Incomplete is set if the workspace was too large to search to its end.
	Incomplete bool

	inodes map[string]os.FileInfo // by path
}

func (m *Mounts) paths() []string { return slices.Concat(m.Pin, m.Protect, m.GitConfig, m.Hide) }

// had reports whether m has the inode that is now at path, under any name.
func (m *Mounts) had(path string) bool {
	info, _ := os.Lstat(path)
	return slices.ContainsFunc(m.paths(), func(name string) bool { return os.SameFile(m.inodes[name], info) })
}

// add appends path to list once, and returns its FileInfo, or nil if it is missing. If a parent
// cannot be searched, that is added instead, since its owner could chmod it and get in.
func (m *Mounts) add(list *[]string, path string) os.FileInfo {
	info, err := os.Lstat(path)
	if os.IsPermission(err) && path != filepath.Dir(path) {
		return m.add(list, filepath.Dir(path))
	}
	if err == nil && !slices.Contains(*list, path) {
		*list, m.inodes[path] = append(*list, path), info
	}
	return info
}

// protect adds path and, if it is a symlink, what it leads to.
func (m *Mounts) protect(list *[]string, path string) {
	if isLink(m.add(list, path)) {
		m.add(list, workspace.Resolve(path))
	}
}

func isLink(info os.FileInfo) bool { return info != nil && info.Mode()&os.ModeSymlink != 0 }

// addRepository protects a git directory, unless dir is empty.
func (m *Mounts) addRepository(dir string) {
	if dir == "" || m.add(&m.Pin, dir) == nil {
		return
	}
	for _, name := range workspace.GitControls {
		list := &m.GitConfig
		if name == "hooks" {
			list = &m.Protect
		}
		m.protect(list, filepath.Join(dir, name))
	}
}

func (t *Tracker) build() Mounts {
	m := Mounts{Key: t.last.Key, Incomplete: t.incomplete, inodes: map[string]os.FileInfo{}}
	t.links = nil
	for _, path := range append(slices.Sorted(maps.Keys(t.candidates)), t.layout.Named()...) {
		t.addMounts(&m, path)
	}
	if t.linked != "" {
		m.addRepository(t.linked)
		if top := git.Top(t.layout.Root()); top != "" {
			m.addRepository(git.Dir(top))
			t.updateRepository(top)
		}
	}
	for _, target := range t.targets() {
		if !slices.Contains(m.GitConfig, target.Path) {
			m.add(&m.Protect, target.Path)
		}
	}
	t.secrets = slices.DeleteFunc(t.secrets, func(secret *heldFile) bool {
		if path, ok := secret.path(); ok && m.add(&m.Hide, path) != nil {
			return false
		}
		_ = secret.Close()
		return true
	})
	if !maps.EqualFunc(m.inodes, t.last.inodes, os.SameFile) || !slices.Equal(m.paths(), t.last.paths()) {
		m.Key++
	}
	return m
}

// addMounts adds the mounts that path needs, if any.
func (t *Tracker) addMounts(m *Mounts, path string) {
	root, dir := t.layout.Root(), filepath.Dir(path)
	inside, isGit, concealed := workspace.Within(root, path), filepath.Base(path) == ".git", t.layout.Concealed(path)
	info, err := os.Lstat(path)
	if isLink(info) {
		t.addLink(path)
	}
	switch {
	case os.IsPermission(err) && inside, err == nil && concealed && !inside:
		m.add(&m.Hide, path)
	case err != nil:
		if delete(t.candidates, path); isGit {
			delete(t.repositories, dir)
		}
	case concealed || t.isSecret(path):
		t.hideForever(m, workspace.Resolve(path))
	case t.layout.Protected(path):
		// Otherwise .cursor could be moved aside, and made again.
		if dir != root && strings.HasPrefix(filepath.Base(dir), ".") && workspace.Within(root, dir) {
			m.add(&m.Pin, dir)
		}
		m.protect(&m.Protect, path)
	case isGit:
		if t.updateRepository(dir); t.candidates[path].commandsRepository {
			return
		}
		if !workspace.IsDir(path) { // it points to the repository
			m.add(&m.GitConfig, path)
			path = git.Dir(dir)
		}
		if workspace.Within(root, path) {
			m.addRepository(path)
		}
	}
}

// isSecret reads git's index only once for each version of a file.
func (t *Tracker) isSecret(path string) bool {
	info, err := os.Stat(path)
	found := t.candidates[path]
	switch old := found.public; {
	case err != nil:
		return false
	case t.isHidden(info):
		return true
	case os.SameFile(info, old) && info.ModTime().Equal(old.ModTime()) && info.Size() == old.Size():
		return false
	case t.layout.IsSecret(path):
		return true
	}
	if workspace.IsEnvName(filepath.Base(path)) {
		t.candidates[path] = candidate{public: info}
	}
	return false
}

func (t *Tracker) isHidden(info os.FileInfo) bool {
	return slices.ContainsFunc(t.secrets, func(secret *heldFile) bool { return os.SameFile(secret.info, info) })
}

// hideForever hides a file by its inode, so that it stays hidden if its directory
// is moved or it is added to git's index.
func (t *Tracker) hideForever(m *Mounts, path string) {
	if !workspace.Exists(path) || !workspace.Within(t.layout.Root(), path) {
		return
	}
	if info := m.add(&m.Hide, path); !t.isHidden(info) {
		if file, err := hold(path); err == nil {
			t.secrets = append(t.secrets, &heldFile{file, info})
		}
	}
}

// A heldFile follows one file through renames.
type heldFile struct {
	*os.File
	info os.FileInfo
}

// path returns where the file is now, unless it was removed.
func (f *heldFile) path() (string, bool) {
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd())))
	info, err := os.Lstat(path)
	return path, os.IsPermission(err) || os.SameFile(info, f.info)
}
