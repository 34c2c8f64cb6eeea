package protected

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// MaxDirs is how many directories are searched, the shallowest first.
	MaxDirs = 50_000
	// Without inotify, the root is searched before every call and the
	// rest this often.
	searchEvery = 5 * time.Second
)

// author says who created a directory entry.
type author int

const (
	unknown author = iota // it was found by a search, and may be an old one
	user
	command
)

// refresh updates the candidates, and attributes new entries to by.
func (t *Tracker) refresh(by author) {
	root := t.layout.Root()
	if t.events != nil {
		created, ok := t.events.created()
		t.visited = t.visited || created != nil
		for _, path := range created {
			if info, err := os.Lstat(path); err == nil && t.visit(path, info.IsDir(), by) {
				t.search(path, by)
			}
		}
		// People do move a workspace aside and clone it again.
		if ok && t.events != nil && t.events.watches(root) {
			return
		}
		t.searched = time.Time{}
	}
	if time.Since(t.searched) < searchEvery {
		t.list(root, unknown)
		return
	}
	t.events.close()
	t.events, t.dirs, t.incomplete = newNotifier(), 0, false
	t.search(root, unknown)
	t.searched = time.Now()
}

func (t *Tracker) search(top string, by author) {
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		if t.events != nil {
			t.dirs = t.events.size()
		}
		if t.dirs++; t.dirs > MaxDirs {
			t.incomplete = true
			return
		}
		// The watch comes first, so that nothing is made unseen between the two.
		if t.events != nil && !t.events.watch(queue[0]) {
			t.events.close()
			t.events = nil
		}
		queue = append(queue, t.list(queue[0], by)...)
	}
}

// list visits the entries of dir, and returns the directories to search next.
func (t *Tracker) list(dir string, by author) (next []string) {
	t.visited = true
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be searched
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); t.visit(path, entry.Type() == fs.ModeDir, by) {
			next = append(next, path)
		}
	}
	return next
}

// visit notes path if it may need a mount, and reports whether to search it.
func (t *Tracker) visit(path string, isDir bool, by author) bool {
	name, dir := filepath.Base(path), filepath.Dir(path)
	concealed := t.layout.Concealed(path)
	if !isDir && workspace.HoldsSecrets(path) {
		t.holders[path] = true
	} else if name == ".git" {
		t.holders[filepath.Join(path, "config")] = true
	}
	// One mount protects a directory and all in it, but it may still hold a secret.
	if name == ".git" || concealed || !isDir && workspace.NamesBeneath(name) != nil ||
		!isDir && workspace.IsEnvName(name) ||
		t.layout.Protected(path) && !t.layout.Protected(dir) {
		if _, known := t.candidates[path]; !known || by != unknown {
			t.candidates[path] = by == command && name == ".git" && dir != t.layout.Root() && !t.wasProtected(path)
		}
	}
	return isDir && name != ".git" && !concealed && !slices.Contains(workspace.DependencyDirs, name)
}

// wasProtected reports whether the last Mounts held the inode now at path, under any
// name. A repository that a command has only moved is still the user's.
func (t *Tracker) wasProtected(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && slices.ContainsFunc(t.inodes, func(old os.FileInfo) bool { return os.SameFile(old, info) })
}
