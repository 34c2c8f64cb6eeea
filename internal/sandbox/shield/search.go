package shield

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// MaxFolders is how many folders are searched, the shallowest first.
	MaxFolders = 50_000
	// Without change notices, the root is searched before every call and the
	// rest this often.
	searchEvery = 5 * time.Second
)

// An author is who made an entry.
type author int

const (
	unknown author = iota // it was found by a search, and may be an old one
	user
	command
)

// catchUp brings the candidates up to date. What is new since the last time is by's.
func (t *Tracker) catchUp(by author) {
	root := t.layout.Root()
	if t.notices != nil {
		created, ok := t.notices.created()
		for _, path := range created {
			if info, err := os.Lstat(path); err == nil && t.visit(path, info.IsDir(), by) {
				t.search(path, by)
			}
		}
		// People do move a workspace aside and clone it again.
		if ok && t.notices != nil && t.notices.watches(root) {
			return
		}
		t.searched = time.Time{}
	}
	if time.Since(t.searched) < searchEvery {
		t.list(root, unknown)
		return
	}
	t.notices.close()
	t.notices, t.folders, t.incomplete = newNotifier(), 0, false
	t.search(root, unknown)
	t.searched = time.Now()
}

func (t *Tracker) search(top string, by author) {
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		if t.notices != nil {
			t.folders = t.notices.size()
		}
		if t.folders++; t.folders > MaxFolders {
			t.incomplete = true
			return
		}
		// The watch comes first, so that nothing is made unseen between the two.
		if t.notices != nil && !t.notices.watch(queue[0]) {
			t.notices.close()
			t.notices = nil
		}
		queue = append(queue, t.list(queue[0], by)...)
	}
}

// list visits the entries of dir, and returns the folders to search next.
func (t *Tracker) list(dir string, by author) (next []string) {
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
	// One mount protects a folder and all in it, but it may still hold a secret.
	if name == ".git" || concealed || !isDir && workspace.IsEnvName(name) || t.layout.Protected(path) && !t.layout.Protected(dir) {
		if _, known := t.candidates[path]; !known || by != unknown {
			t.candidates[path] = by == command && name == ".git" && dir != t.layout.Root() && !t.shielded(path)
		}
	}
	return isDir && name != ".git" && !concealed && !slices.Contains(workspace.DependencyFolders, name)
}

// shielded reports whether the last Set held what is now at path, under any
// name. A repository that a command has only moved is still the user's.
func (t *Tracker) shielded(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && slices.ContainsFunc(t.inodes, func(old os.FileInfo) bool { return os.SameFile(old, info) })
}
