package workspace

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// StateDirFor returns the directory for root's journal and mirror, and creates
// nothing. Every spelling of a root, through symlinks too, gives the same one.
func StateDirFor(stateDir, root string) string {
	root = Resolve(root)
	label := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, filepath.Base(root))
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(stateDir, "workspaces", fmt.Sprintf("%.32s-%x", label, sum[:8]))
}

// CacheDirsFor returns the directories of a resolved root's build cache, and of what commands
// have changed in the user's stores. It returns none if there is no home directory.
func CacheDirsFor(root string) []string {
	base, ok := CacheDir()
	if !ok {
		return nil
	}
	dir := Resolve(filepath.Join(base, fmt.Sprintf("%s-%.6x", filepath.Base(root), sha256.Sum256([]byte(root)))))
	return []string{dir, dir + "-layers"}
}
