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

// catchUp brings the candidates up to date.
func (t *Tracker) catchUp(byCommand bool) {
	if t.notices != nil {
		created, ok := t.notices.created()
		for _, path := range created {
			if info, err := os.Lstat(path); err == nil && t.visit(path, info.IsDir(), byCommand) {
				t.search(path, byCommand)
			}
		}
		if ok {
			return
		}
		t.searched = time.Time{}
	}
	if time.Since(t.searched) < searchEvery {
		t.list(t.layout.Root(), false)
		return
	}
	t.notices.close()
	t.notices, t.folders, t.incomplete = newNotifier(), 0, false
	t.search(t.layout.Root(), false)
	t.searched = time.Now()
}

func (t *Tracker) search(top string, byCommand bool) {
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
		queue = append(queue, t.list(queue[0], byCommand)...)
	}
}

// list visits the entries of dir, and returns the folders to search next.
func (t *Tracker) list(dir string, byCommand bool) (next []string) {
	entries, _ := os.ReadDir(dir) // a command cannot list what we cannot
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); t.visit(path, entry.Type() == fs.ModeDir, byCommand) {
			next = append(next, path)
		}
	}
	return next
}

// visit notes path if it may need a mount, and reports whether to search it.
func (t *Tracker) visit(path string, isDir, byCommand bool) bool {
	name := filepath.Base(path)
	if name == ".git" || !isDir && workspace.IsEnvName(name) || t.layout.Concealed(path) || t.layout.Protected(path) {
		if _, known := t.candidates[path]; !known {
			t.candidates[path] = byCommand && filepath.Dir(path) != t.layout.Root()
		}
		// A protected folder may still hold a secret.
		return isDir && name != ".git" && !t.layout.Concealed(path)
	}
	return isDir && !slices.Contains(workspace.DependencyFolders, name)
}
