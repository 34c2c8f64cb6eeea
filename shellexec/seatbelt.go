package shellexec

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// addSeatbelt adds to setup what the listener and the broker see to in the other tiers: protection
// by name, and the way to the host filter. Such a worker serves only this call.
func (c *call) addSeatbelt(setup *worker.Setup) error {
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
	if c.grant.Network {
		return nil
	}
	port, stop, err := c.newFilter().Listen(setup.Env)
	if err != nil {
		return fmt.Errorf("start the host filter: %w", err)
	}
	c.network.stopProxy = stop
	grants := c.grants()
	spec.Ports, spec.HasHosts = append([]int{port}, grants.Ports...), len(grants.Hosts) > 0
	return nil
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
		if _, missing := os.Lstat(path); makes && missing != nil {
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

var loopbackInMessage = text.LazyRegexp(`(?:localhost|127\.0\.0\.1|::1)\W{0,2}(?::| port[ =]?)(\d+)`)

// explainLoopback returns a note if a line shows that Seatbelt has closed a port to the call.
func (c *call) explainLoopback(m message) string {
	if c.config.Tier != sandbox.Seatbelt || c.grant.Network ||
		!m.says("failed to connect", "not permitted", "eperm") {
		return ""
	}
	found := loopbackInMessage().FindStringSubmatch(m.text)
	if found == nil {
		return ""
	}
	port, _ := strconv.Atoi(found[1]) // only digits
	if slices.Contains(c.grants().Ports, port) {
		return ""
	}
	return "on macOS a port on localhost needs a grant, even if your own command listens there. " +
		workspace.AskFor("ports", port) + " For a port that changes at each run, they must set shell.network."
}
