package protected

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// builder collects Mounts, and the inode at each of their paths.
type builder struct {
	Mounts
	inodes []os.FileInfo
	listed map[string]bool
	found  map[string]os.FileInfo
}

func newBuilder() *builder {
	return &builder{listed: map[string]bool{}, found: map[string]os.FileInfo{}}
}

// add appends path to list once, and returns its FileInfo, or nil if it is missing. If a parent
// cannot be searched, that is added instead, since its owner could chmod it and get in.
func (b *builder) add(list *[]string, path string) os.FileInfo {
	info, err := b.lstat(path)
	if os.IsPermission(err) && path != filepath.Dir(path) {
		return b.add(list, filepath.Dir(path))
	}
	if err != nil {
		return nil
	}
	if !b.listed[path] || !slices.Contains(*list, path) {
		*list, b.inodes = append(*list, path), append(b.inodes, info)
	}
	b.listed[path] = true
	return info
}

// lstat is os.Lstat with a cache.
func (b *builder) lstat(path string) (info os.FileInfo, err error) {
	if info = b.found[path]; info == nil {
		info, err = os.Lstat(path)
		b.found[path] = info
	}
	return info, err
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
	if info, err := b.lstat(dotGit); err != nil || !info.IsDir() {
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
