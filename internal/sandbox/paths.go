package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// SystemPaths returns what every confined program may read.
func SystemPaths() []string {
	// The home directory of a service account may well be under /opt or /usr.
	home, _ := workspace.ExpandHome("~")
	if home = workspace.Resolve(home); home == "/" {
		return workspace.SystemDirs
	}
	return Except(workspace.SystemDirs, home)
}

// Except returns grants for all in paths but closed. Landlock can only grant,
// so a directory above a closed path is replaced by its other entries.
func Except(paths []string, closed ...string) (grants []string) {
	for _, path := range paths {
		switch {
		case slices.ContainsFunc(closed, func(dir string) bool { return workspace.Within(dir, path) }):
		case !slices.ContainsFunc(closed, func(inner string) bool { return workspace.Within(path, inner) }):
			grants = append(grants, path)
		default:
			entries, _ := os.ReadDir(path) // what cannot be listed is not granted
			var inside []string
			for _, entry := range entries {
				if entry.Type()&os.ModeSymlink == 0 {
					inside = append(inside, filepath.Join(path, entry.Name()))
				}
			}
			grants = append(grants, Except(inside, closed...)...)
		}
	}
	return grants
}

// Close takes dir out of the grants that hold it. Without mounts, nothing new can then be
// made directly in the directories above it.
func (s *Spec) Close(dir string) {
	for _, granted := range slices.Concat(s.Read, s.Write) {
		if workspace.Within(granted, dir) {
			s.Hide, s.List = append(s.Hide, dir), append(s.List, granted)
		}
	}
	if !s.Tier.HasExceptions() {
		s.Read, s.Write = Except(s.Read, dir), Except(s.Write, dir)
	}
}
