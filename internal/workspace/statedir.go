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
