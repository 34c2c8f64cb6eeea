package shellexec

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// addSeatbelt adds to setup what the listener and the broker see to in the other tiers: protection
// by name, and the way to the host filter. Such a worker serves only this call.
func (c *call) addSeatbelt(setup *worker.Setup) (err error) {
	s, spec := c.config, &setup.Sandbox
	spec.ProtectNames, spec.HideNames = s.layout.Matches()
	controls, open := workspace.GitControls, slices.Clone(c.permitted)
	if c.grant.GitConfig {
		controls, open = []string{"hooks"}, append(open, filepath.Join(s.Root, ".gitmodules"))
	}
	if c.grant.Repository {
		open = append(open, filepath.Join(s.Root, ".git"))
	}
	if !c.grant.ReadOnly {
		spec.ProtectProject(s.Root, !c.bringsProject && !c.grant.Repository, controls, open)
	}
	if c.background && !strings.Contains(c.label, ".env") {
		// The user may make a .env file while a job runs, and nothing would tell it from the job's own.
		later := workspace.EnvMatch(s.Root)
		known := append(c.session.executor.tracker.Load().SecretFiles(), filepath.Join(s.Root, ".env"))
		later.Open = slices.DeleteFunc(known, func(path string) bool { return !workspace.Exists(path) })
		spec.HideNames = append(spec.HideNames, later)
	}
	if !c.grant.Network {
		spec.Ports, spec.HasHosts, c.network.stopProxy, err = c.newFilter().Listen(setup.Env)
	}
	return err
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

// isHolder reports whether Seatbelt keeps the call from making or moving the directory at path.
func (c *call) isHolder(path string) bool {
	name, _ := workspace.Rel(c.config.Root, filepath.Clean(path))
	return c.config.Tier == sandbox.Seatbelt && slices.Contains(workspace.HolderNames(), name)
}
