package history

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// FindRoot returns the workspace that the user means: the one named, or else the
// nearest at or above the working directory in which anything is recorded.
func FindRoot(named, stateDir string) (string, error) {
	wd, err := os.Getwd()
	if err != nil && !filepath.IsAbs(named) {
		return "", fmt.Errorf("the working directory is gone (%w); name the workspace by its full path", err)
	}
	root := workspace.Resolve(workspace.Abs(wd, named))
	if named == "" {
		root = nearestRecorded(root, stateDir)
	}
	if hasState(stateDir, root) {
		return root, nil
	}
	if workspace.HoldsHome(root) {
		return "", fmt.Errorf("%s is the home folder or above it, which is never a workspace; "+
			"name a project directory with --root", root)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder, and has no journal", root)
	}
	return root, nil
}

func nearestRecorded(wd, stateDir string) string {
	if hasState(stateDir, wd) {
		return wd
	}
	// A workspace in which calls have only read is known to the audit log alone.
	audited := map[string]bool{}
	for r, err := range audit.Read(stateDir, func(string) {}) {
		if err == nil && r.Shell != nil {
			audited[r.Shell.Root] = true
		}
	}
	for dir := wd; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if audited[dir] || hasState(stateDir, dir) {
			return dir
		}
	}
	return wd
}

func hasState(stateDir, root string) bool {
	_, err := os.Stat(workspace.StateDirFor(stateDir, root))
	return err == nil
}
