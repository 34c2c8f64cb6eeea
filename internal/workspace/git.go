package workspace

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Git's files are read here, and git is never run: this code is not confined,
// and a repository can make git start programs.

const (
	maxConfig  = 1 << 20
	maxPointer = 4096
)

// GitDir returns the git folder of the work tree whose top is dir, or "".
func GitDir(dir string) string {
	dotGit := filepath.Join(dir, ".git")
	if info, err := os.Stat(dotGit); err == nil && info.IsDir() {
		return dotGit
	}
	return readPointer(dotGit, "gitdir: ")
}

// readPointer reads one of git's files that hold a path, or returns "".
func readPointer(file, prefix string) string {
	target, ok := strings.CutPrefix(strings.TrimSpace(string(ReadRegular(file, maxPointer))), prefix)
	if !ok || target == "" {
		return ""
	}
	return Resolve(Abs(filepath.Dir(file), target))
}

// workTreeKey finds core.worktree, as git writes it for a submodule.
var workTreeKey = text.LazyRegexp(`(?m)^\s*worktree = "?(.*?)"?\r?$`)

// LinkedRepository returns the repository outside root that root is a linked
// work tree or a submodule's checkout of, or "". Commands can write root's .git
// file, so it counts only if the repository itself names root in return.
func LinkedRepository(root string) string {
	dir := GitDir(root)
	if dir == "" || Within(root, dir) {
		return ""
	}
	if m := workTreeKey().FindSubmatch(ReadRegular(filepath.Join(dir, "config"), maxConfig)); m != nil && Resolve(Abs(dir, string(m[1]))) == root {
		return dir
	}
	common := readPointer(filepath.Join(dir, "commondir"), "")
	if filepath.Dir(dir) != filepath.Join(common, "worktrees") || readPointer(filepath.Join(dir, "gitdir"), "") != filepath.Join(root, ".git") {
		return ""
	}
	return common
}
