package shellexec

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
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
func (c *call) setup() (worker.Setup, error) {
	s, grant, temp := c.config, c.grant, c.session.temp
	env := toolchain.Setting{Temp: s.Tier.TempDir(temp), Pass: s.Env}
	env.Network = grant.Network || s.Tier == sandbox.None
	if c.hasHosts() {
		env.Network, env.Reaches = true, c.grants().Allows
	}
	if grant.ReadOnly && s.Tier != sandbox.None {
		env.ReadOnlyRoot = s.Root
	}
	kept, keptInside := s.cache, s.cache // a directory, as we and as commands see it
	if s.findCache() == nil {
		kept, keptInside = filepath.Join(temp, "tmp"), env.Temp
	}
	if s.Tier != sandbox.None {
		env.PnpmStore, env.UsesPnpm = c.pnpmStore(), c.stores.usesPnpm
		env.Cache = keptInside // with no home directory to keep them in, caches last as long as the session
	}
	if excludes := git.Excludes(s.Root, slices.Concat(c.restricted.Hide, c.opened, s.secretsBesideRoot())); excludes != nil {
		const name = ".git-excludes"
		if err := atomicfile.Write(filepath.Join(kept, name), excludes, atomicfile.Options{}); err != nil {
			return worker.Setup{}, fmt.Errorf("write git's list of hidden files: %w", err)
		}
		env.GitExcludes = filepath.Join(keptInside, name)
	}
	spec := s.spec(grant, c.mounts(), temp)
	c.stores.grant(&spec)
	setup := worker.Setup{
		Sandbox: spec, Root: s.Root, Bash: s.bash, Env: env.Env(),
		Watch: s.listenerError() == nil, Scope: c.scope(),
	}
	for variable, settings := range toolchain.RegistrySettings(s.readable) {
		if err := atomicfile.Write(filepath.Join(kept, "."+variable), settings, atomicfile.Options{}); err != nil {
			return worker.Setup{}, fmt.Errorf("copy the user's registry settings: %w", err)
		}
		setup.Env[variable] = cmp.Or(setup.Env[variable], filepath.Join(keptInside, "."+variable))
	}
	if s.Tier == sandbox.Seatbelt {
		err := c.addSeatbelt(&setup)
		return setup, err
	}
	if s.brokered() {
		setup.SocketCalls, _ = broker.Calls() // the probe has seen it succeed
		if !grant.Network {
			maps.Copy(setup.Env, hostfilter.Env(c.hasHosts()))
		}
	}
	return setup, nil
}

// readable reports whether commands can read the file at path.
func (s *resolvedConfig) readable(path string) bool {
	return s.Tier == sandbox.None || s.layout.Access(path) >= workspace.Readable
}

func (s *resolvedConfig) spec(grant worker.Grant, restricted protected.Mounts, temp string) sandbox.Spec {
	spec := sandbox.Spec{
		Tier: s.Tier, ABI: s.ABI, SandboxExec: s.SandboxExec, Network: grant.Network, Brokered: s.brokered(),
		Temp: temp, Read: slices.Concat(s.Read, s.tools), Write: s.writable(), Sockets: s.Sockets,
		Pin: restricted.Pin, Protect: restricted.Protect, Hide: restricted.Hide,
	}
	spec.Read = append(spec.Read, sandbox.SystemPaths()...)
	spec.Read = sandbox.Except(spec.Read, s.StateDir)
	// A command could make a path in the workspace lead elsewhere, and it needs no grant.
	spec.Read = slices.DeleteFunc(spec.Read, func(path string) bool { return workspace.Within(s.Root, path) })
	for _, file := range s.credentials() {
		if s.insideGrant(file) {
			continue // see openGranted
		} else if s.Tier.HasExceptions() {
			spec.Hide = append(slices.Clip(spec.Hide), file)
			continue
		}
		if s.inWorkTree(file) && !s.rules.NoListener {
			continue // the listener hides it, and the person may add files beside it
		}
		for _, dir := range spec.Read {
			if workspace.Within(dir, file) && dir != file {
				spec.List = append(spec.List, dir)
			}
		}
		spec.Read = sandbox.Except(spec.Read, file)
	}
	if !grant.GitConfig {
		spec.Protect = slices.Concat(spec.Protect, restricted.GitConfig)
	}
	if !grant.ReadOnly {
		spec.Write = append(spec.Write, s.Root)
		return spec
	}
	own := slices.DeleteFunc([]string{s.Root, s.linked}, func(path string) bool { return path == "" })
	spec.Write = slices.DeleteFunc(spec.Write, func(path string) bool { return path == s.linked })
	spec.Read, spec.Protect = slices.Concat(spec.Read, own), slices.Concat(spec.Protect, own)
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
	watched := c.config.listenerError() == nil
	unmounted := func(path string) bool {
		unit, _ := c.guard.Unit(path)
		if filepath.Base(path) == ".git" {
			unit.Project = filepath.Dir(path)
		}
		nested := unit.Project != c.config.Root && workspace.Within(c.config.Root, unit.Project)
		return watched && nested || c.guard.Permitted(path) ||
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
