package shield

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A builder gathers a Set, and the inode at each of its paths.
type builder struct {
	Set
	inodes []os.FileInfo
	seen   map[string]bool
}

// add puts path on a list once, and reports whether it exists. A folder that
// cannot be entered stands in for what it holds, since its owner can open it again.
func (b *builder) add(list *[]string, path string) bool {
	info, err := os.Lstat(path)
	if os.IsPermission(err) && path != filepath.Dir(path) {
		return b.add(list, filepath.Dir(path))
	}
	if err != nil {
		return false
	}
	if !b.seen[path] || !slices.Contains(*list, path) {
		*list, b.inodes = append(*list, path), append(b.inodes, info)
	}
	if b.seen == nil {
		b.seen = map[string]bool{}
	}
	b.seen[path] = true
	return true
}

// protect adds path and, if it is a symlink, what it leads to.
func (b *builder) protect(list *[]string, path string) {
	if !b.add(list, path) {
		return
	}
	if _, err := os.Readlink(path); err == nil {
		b.add(list, workspace.Resolve(path))
	}
}

// workTree shields the repository behind a .git entry, which is the folder
// itself or a file that points to it.
func (b *builder) workTree(root, dotGit string) {
	dir := workspace.GitDir(filepath.Dir(dotGit))
	if dir != dotGit {
		b.add(&b.GitConfig, dotGit)
	}
	if dir != "" && workspace.Within(root, dir) {
		b.repository(dir)
	}
}

func (b *builder) repository(dir string) {
	if dir == "" || !b.add(&b.Pin, dir) {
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
