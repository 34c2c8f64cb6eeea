package shellexec

import (
	"slices"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// inWorkTree reports whether path is beside the root, in a work tree that the root is a part of.
func (s *resolvedConfig) inWorkTree(path string) bool {
	return s.top != "" && workspace.Within(s.top, path) && !workspace.Within(s.Root, path)
}

// secretsBesideRoot returns the hidden files for which inWorkTree is true.
func (s *resolvedConfig) secretsBesideRoot() []string {
	if s.top == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.credentials()), func(path string) bool { return !s.inWorkTree(path) })
}

// denyBesideRoot returns a denial if git is to change its work tree outside the root. The sandbox
// would refuse that too, but git would carry on, and leave the index at odds with the files.
func (c *call) denyBesideRoot(f *intercept.File) error {
	changes := f.Exists != (f.Op == intercept.Mkdir) || f.Op == intercept.Write
	if s := c.config; changes && s.inWorkTree(f.Path) && !s.insideGrant(f.Path) && protected.NeedsAll(f.Process) {
		return &protected.Denial{Path: f.Path, Outside: true}
	}
	return nil
}
