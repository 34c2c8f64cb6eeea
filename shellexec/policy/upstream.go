package policy

import (
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// writesUpstream reports whether a git command would write the config, given the
// branches that its repository has now.
func (j *judge) writesUpstream(facts *program.Facts) bool {
	u := facts.Upstream
	if u == nil || j.mode == Remote {
		return false
	}
	b := j.branchesAt(facts.Dirs)
	if b == nil {
		return false
	}
	meets := [...]func(string) bool{program.OnlyRemote: b.OnlyRemote, program.IsRemote: b.IsRemote,
		program.Configured: b.Configured}[u.If]
	return slices.ContainsFunc(u.Names, func(name argv.Operand) bool {
		return !name.Open && j.charge(nameCost*(1+b.Remotes())) && meets(name.Text)
	})
}

// branchesAt finds the workspace's repository that git uses after changing to dirs, or nil.
func (j *judge) branchesAt(dirs []argv.Word) *git.Branches {
	dir := j.dir
	for _, to := range dirs {
		if to.Open || dir == "" {
			return nil
		}
		dir = filepath.Join(dir, to.Text)
		if filepath.IsAbs(to.Text) {
			dir = to.Text
		}
	}
	if dir == "" || len(dir) > maxPath || !j.chargePath(dir) {
		return nil
	}
	for dir := range j.upToRoot(workspace.Resolve(dir)) {
		gitDir := git.Dir(dir)
		switch {
		case gitDir == "":
			continue
		// A nested repository that shows only now is most likely the script's own
		// clone, whose config is not protected.
		case j.expanded && dir != j.root:
			return nil
		case j.repositories[gitDir] == nil:
			put(&j.repositories, gitDir, git.ReadBranches(gitDir))
		}
		return j.repositories[gitDir]
	}
	return nil
}
