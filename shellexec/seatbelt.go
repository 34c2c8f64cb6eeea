package shellexec

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// addSeatbelt adds to setup what the listener and the broker see to in the other tiers: protection
// by name, and the way to the host filter. Such a worker serves only this call.
func (c *call) addSeatbelt(setup *worker.Setup) (err error) {
	s, spec := c.config, &setup.Sandbox
	spec.ProtectNames, spec.HideNames = s.layout.Matches()
	var open []string
	for _, path := range c.permitted {
		open = append(open, filepath.Clean(path))
	}
	controls := workspace.GitControls
	if c.grant.GitConfig {
		controls, open = []string{"hooks"}, append(open, filepath.Join(s.Root, ".gitmodules"))
	}
	if c.grant.Repository {
		open = append(open, filepath.Join(s.Root, ".git"))
	}
	if !c.grant.ReadOnly {
		spec.ProtectProject(s.Root, !c.bringsProject && !c.grant.Repository, controls, open)
	}
	for _, path := range s.gitControls() {
		// Those that exist are in spec.Protect. An approved git command may make the others.
		if !workspace.Exists(path) && !c.grant.GitConfig && !c.grant.Repository {
			spec.ProtectNames = append(spec.ProtectNames, workspace.Match{Dir: path, Open: open})
		}
	}
	c.hideNewEnvFiles(spec, open)
	if !c.grant.Network {
		spec.Ports, spec.HasHosts, c.network.stopProxy, err = c.newFilter().Listen(setup.Env)
	}
	return err
}

// hideNewEnvFiles keeps from the call the .env files that the user makes while it runs. Nothing tells
// those from the call's own, so that is all but those that the script is seen to write or to clone.
func (c *call) hideNewEnvFiles(spec *sandbox.Spec, open []string) {
	root := c.config.Root
	isEnv := func(path string) bool { return workspace.IsEnvName(filepath.Base(path)) }
	known := append(c.session.executor.tracker.Load().SecretFiles(), filepath.Join(root, ".env"))
	known = slices.DeleteFunc(known, func(path string) bool { return !workspace.Exists(path) })
	if known = append(known, c.targets...); c.work.File != nil {
		known = append(known, workspace.Resolve(c.work.File.Path))
	}
	open = slices.Concat(open, slices.DeleteFunc(known, func(path string) bool { return !isEnv(path) }))

	matches := []workspace.Match{workspace.EnvMatch(root, !c.bringsProject || c.background)}
	if c.bringsProject && !c.background { // the directories that it makes are left out
		entries, _ := os.ReadDir(root)
		for _, entry := range entries {
			if entry.IsDir() && !slices.Contains(workspace.DependencyDirs, entry.Name()) {
				matches = append(matches, workspace.EnvMatch(filepath.Join(root, entry.Name()), true))
			}
		}
	}
	for i := range matches {
		matches[i].Open = open
	}
	if c.background {
		spec.HideNames = append(spec.HideNames, matches...)
	} else { // a project's generator may well make one
		spec.WriteOnlyNames = matches
	}
}

// gitDenial matches what git prints when it cannot update a file of the work tree. It then carries on.
var gitDenial = text.LazyRegexp(`(?m)^(?:error|warning|fatal): (?:cannot create directory at|` +
	`unable to (?:unlink(?: old)?|create (?:file|symlink))) '?(.+?)'?: Operation not permitted$`)

// noteGitsDenials has a call rolled back in which git has left protected files at odds with its index.
func (c *call) noteGitsDenials() {
	stdout, _ := c.stdout.Text()
	stderr, _ := c.stderr.Text()
	for _, m := range gitDenial().FindAllStringSubmatch(stderr+"\n"+stdout, maxDenials) {
		path := workspace.Abs(cmp.Or(git.Top(c.work.Dir), c.config.Root), m[1])
		denial, denied := errors.AsType[*protected.Denial](c.checkWrite(path))
		if !denied && c.config.seatbeltHolds(path) {
			denial = &protected.Denial{Path: path, Needs: []string{path}}
		}
		if denial != nil {
			c.unfinished = new(intercept.Process)
			c.noteDenial(denial)
		}
	}
}

// bringsProject reports whether a part makes a repository, whose files have protected names.
func bringsProject(p policy.Part) bool {
	return slices.ContainsFunc([]string{"git init", "git clone", "git worktree", "git submodule"},
		func(command string) bool { return strings.HasPrefix(p.Rule, command) })
}

// newHolders returns the questions for a call that seems to make a directory such as .git or
// .vscode in the root. Seatbelt cannot tell that from moving a full one there, and refuses both.
func (c *call) newHolders(d policy.Decision) (parts []policy.Part) {
	if c.config.Tier != sandbox.Seatbelt {
		return nil
	}
	inits := slices.ContainsFunc(d.Commands, func(p policy.Part) bool { return p.Rule == "git init" })
	for _, name := range workspace.HolderNames() {
		path := filepath.Join(c.config.Root, name)
		makes := strings.Contains(c.label, "mkdir") && strings.Contains(c.label, name)
		if c.work.File != nil {
			makes = workspace.Within(path, c.work.File.Path)
		} else if name == ".git" {
			makes = inits
		}
		if makes && !workspace.Exists(path) {
			parts = append(parts, policy.ProtectedPart("create "+c.show(path), path))
		}
	}
	return parts
}

// gitControls returns the paths that decide what git runs in the workspace, whatever their names.
func (s *resolvedConfig) gitControls() []string {
	if top := git.Top(s.Root); top != "" {
		return git.Controls(top, git.ReadUser(s.Root).Settings)
	}
	return nil
}

// seatbeltHolds reports whether Seatbelt may keep a call from changing a path that the layout
// calls writable: one that git runs, or a directory that could hold protected names.
func (s *resolvedConfig) seatbeltHolds(path string) bool {
	name, inside := workspace.Rel(s.Root, filepath.Clean(path))
	return s.Tier == sandbox.Seatbelt && inside && name != "." && (workspace.IsDir(path) ||
		slices.Contains(workspace.HolderNames(), name) || workspace.WithinAny(s.gitControls(), filepath.Clean(path)))
}
