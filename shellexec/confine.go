package shellexec

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// setup describes a new worker: what the kernel lets it reach, and what it
// needs to run commands.
func (c *call) setup() (setup worker.Setup, err error) {
	if c.stores.stale {
		err = c.findStores()
	}
	s := c.config
	setup = worker.Setup{
		Sandbox: c.spec(), Root: s.Root, Bash: s.bash, Watch: !s.rules.NoListener, Scope: c.task.Key.Scope,
	}
	setup.Delegation = c.delegation(&setup.Sandbox)
	if err == nil {
		setup.Env, err = c.startEnv()
	}
	switch {
	case err != nil:
	case s.Tier == sandbox.Seatbelt:
		err = c.addSeatbelt(&setup)
	case s.brokered():
		setup.SocketCalls, _ = broker.Calls() // the probe has seen it succeed
		if !c.grant.Network {
			maps.Copy(setup.Env, hostfilter.Env(c.hasHosts()))
		}
	}
	return setup, err
}

// startEnv returns the environment that a worker starts with, and writes the files that it names.
func (c *call) startEnv() (env map[string]string, err error) {
	s, temp := c.config, c.session.temp
	tools := toolchain.Setting{Temp: s.Tier.TempDir(temp), Pass: s.Env}
	tools.Network = c.grant.Network || s.Tier == sandbox.None
	if c.hasHosts() {
		tools.Network, tools.Reaches = true, c.grants().Allows
	}
	dir, dirInside := s.cache, s.cache // as we and as commands see it
	if s.findCache() == nil {          // with no home directory to keep them in, caches last as long as the session
		dir, dirInside = filepath.Join(temp, "tmp"), tools.Temp
	}
	write := func(name string, data []byte) string {
		if failed := atomicfile.Write(filepath.Join(dir, name), data, atomicfile.Options{}); failed != nil {
			err = fmt.Errorf("write the settings for commands: %w", failed)
		}
		return filepath.Join(dirInside, name)
	}
	if s.Tier != sandbox.None {
		tools.Cache, tools.PnpmStore = dirInside, c.pnpmStore()
		tools.OldPnpm = c.stores.usesPnpm && c.pnpmNeedsVariable()
		if c.grant.ReadOnly {
			tools.ReadOnlyRoot = s.Root
		}
	}
	if excludes := git.Excludes(s.Root, c.keptFromGit()); excludes != nil {
		tools.GitExcludes = write(".git-excludes", excludes)
	}
	env = tools.Env()
	for variable, path := range toolchain.RegistryFiles() {
		settings, _ := os.ReadFile(path) // there may be none
		if settings = toolchain.WithoutTokens(settings); settings != nil && !s.readable(path) {
			env[variable] = cmp.Or(env[variable], write("."+variable, settings))
		}
	}
	return env, err
}

// readable reports whether commands can read the file at path.
func (s *resolvedConfig) readable(path string) bool {
	return s.Tier == sandbox.None || s.layout.Access(path) >= workspace.Readable
}

// spec returns what the kernel lets the call's worker reach.
func (c *call) spec() sandbox.Spec {
	s, restricted := c.config, c.mounts()
	spec := sandbox.Spec{
		Support: s.Support, Network: c.grant.Network, Temp: c.session.temp,
		Read: slices.Concat(s.Read, s.tools, sandbox.SystemPaths()), Write: s.writable(),
		Sockets: s.Sockets, Pin: restricted.Pin, Protect: restricted.Protect, Hide: restricted.Hide,
	}
	spec.Close(s.StateDir)
	// A command could make a path in the workspace lead elsewhere, and it needs no grant.
	spec.Read = slices.DeleteFunc(spec.Read, func(path string) bool { return workspace.Within(s.Root, path) })
	for _, file := range s.credentials() {
		switch {
		case s.insideGrant(file): // see openGranted
		case s.Tier.HasExceptions():
			spec.Hide = append(slices.Clip(spec.Hide), file)
		case s.inWorkTree(file) && !s.rules.NoListener: // the listener hides it, and the person may add files beside it
		default:
			for _, dir := range spec.Read {
				if workspace.Within(dir, file) && dir != file {
					spec.List = append(spec.List, dir)
				}
			}
			spec.Read = sandbox.Except(spec.Read, file)
		}
	}
	if !c.grant.GitConfig {
		spec.Protect = slices.Concat(spec.Protect, restricted.GitConfig)
	}
	if c.grant.ReadOnly {
		own := slices.DeleteFunc([]string{s.Root, s.linked}, func(path string) bool { return path == "" })
		spec.Write = slices.DeleteFunc(spec.Write, func(path string) bool { return path == s.linked })
		spec.Read, spec.Protect = slices.Concat(spec.Read, own), slices.Concat(spec.Protect, own)
	} else {
		spec.Write = append(spec.Write, s.Root)
	}
	spec.Read, spec.Layers = append(spec.Read, grantedStores(c.stores.stores)...), c.stores.layers
	for _, layer := range spec.Layers {
		spec.Write = append(spec.Write, layer.Path)
	}
	return spec
}

// mounts returns the protected mounts that the call's worker gets.
func (c *call) mounts() protected.Mounts {
	if c.config.Tier == sandbox.None {
		return protected.Mounts{}
	}
	set := c.restricted
	if c.grant.Reinit {
		set.GitConfig = nil
	}
	// A mount would keep a whole project from being removed, so below the root the listener does the work.
	unmounted := func(path string) bool {
		unit, _ := c.guard.Unit(path)
		if filepath.Base(path) == ".git" {
			unit.Project = filepath.Dir(path)
		}
		nested := unit.Project != c.config.Root && workspace.Within(c.config.Root, unit.Project)
		return nested && !c.config.rules.NoListener || c.guard.Permitted(path) ||
			slices.ContainsFunc(c.permitted, func(inside string) bool { return workspace.Within(path, inside) })
	}
	set.Protect = slices.DeleteFunc(slices.Clone(set.Protect), unmounted)
	set.GitConfig = slices.DeleteFunc(slices.Clone(set.GitConfig), unmounted)
	set.Pin = slices.DeleteFunc(slices.Clone(set.Pin), func(dir string) bool {
		holds := func(path string) bool { return workspace.Within(dir, path) }
		return !slices.ContainsFunc(set.Protect, holds) && !slices.ContainsFunc(set.GitConfig, holds)
	})
	return set
}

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
