// Package git reads git's files: where a repository is, its config and its index.
// It never runs git, because this code is not confined and a repository can make
// git start programs.
package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const maxPointer = 4096

// Dir returns the git directory of the work tree whose top is dir, or "".
func Dir(dir string) string {
	dotGit := filepath.Join(dir, ".git")
	if info, err := os.Stat(dotGit); err == nil && info.IsDir() {
		return dotGit
	}
	return readPointer(dotGit, "gitdir: ")
}

// Top returns the top of the work tree that holds dir, or "".
func Top(dir string) string {
	for ; Dir(dir) == ""; dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// CommonDir returns the directory that holds the config, refs and objects of a
// git directory. It is another one only for a linked work tree.
func CommonDir(gitDir string) string {
	return cmp.Or(readPointer(filepath.Join(gitDir, "commondir"), ""), gitDir)
}

// readPointer reads one of git's files that hold a path, or returns "".
func readPointer(file, prefix string) string {
	target, ok := strings.CutPrefix(strings.TrimSpace(string(workspace.ReadRegular(file, maxPointer))), prefix)
	if !ok || target == "" {
		return ""
	}
	return workspace.Resolve(workspace.Abs(filepath.Dir(file), target))
}

// Outside returns what git needs outside root: top, if root is only a part of a work tree,
// and the repository. A work tree that holds the home directory does not count.
func Outside(root string) (top, repository string) {
	switch top = Top(root); {
	case top == root:
		return "", linkedRepository(root)
	case top == "" || workspace.HoldsHome(top):
		return "", ""
	case Dir(top) == filepath.Join(top, ".git"):
		return top, workspace.Resolve(Dir(top))
	}
	return top, linkedRepository(top)
}

// linkedRepository returns the repository outside root that root is a linked
// work tree or a submodule's checkout of, or "". Commands can write root's .git
// file, so it counts only if the repository itself names root in return.
func linkedRepository(root string) string {
	dir := Dir(root)
	if dir == "" || workspace.Within(root, dir) {
		return ""
	}
	if slices.ContainsFunc(ReadConfig(filepath.Join(dir, "config")), func(s Setting) bool {
		return s.Name() == "core.worktree" && workspace.Resolve(workspace.Abs(dir, s.Value)) == root
	}) {
		return dir
	}
	if WorkTree(dir) != root {
		return ""
	}
	return CommonDir(dir)
}

// WorkTree returns the linked work tree whose git directory is dir, if the two name each other, or "".
func WorkTree(dir string) string {
	top, name := filepath.Split(readPointer(filepath.Join(dir, "gitdir"), ""))
	if name != ".git" || Dir(top) != dir || filepath.Dir(dir) != filepath.Join(CommonDir(dir), "worktrees") {
		return ""
	}
	return filepath.Clean(top)
}
