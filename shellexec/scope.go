package shellexec

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/variable"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// scope says which calls the listener must see. It sees every open, so that a file is hidden from
// the moment that it exists. Where nothing is hidden yet, a call is spared that if it opens only
// files that it names and may read.
func (c *call) scope() intercept.Scope {
	s := c.config
	// The sandbox itself keeps commands out of state_dir.
	hides := len(s.Hide)+len(s.secretsBesideRoot()) > 0 ||
		slices.ContainsFunc(c.restricted.Hide, func(path string) bool { return path != s.StateDir })
	switch {
	case hides && !c.grant.ReadOnly && s.Tier != sandbox.Namespaces:
		return intercept.Copies // no mount stands in for the file
	case hides || c.background || len(c.ownEnv) > 0:
		return intercept.Reads
	case c.grant.ReadOnly && !slices.ContainsFunc(c.work.Stages, c.mayOpenHidden):
		return intercept.Changes
	}
	return intercept.Reads
}

// simpleReaders open only their operands, unless an option is long or has one of the letters.
var simpleReaders = map[string]string{"ls": "", "cat": "", "head": "", "wc": "", "grep": "rRdf"}

// mayOpenHidden is false for a stage that is known to open no hidden file.
func (c *call) mayOpenHidden(stage worker.Stage) bool {
	if len(stage.Args) == 0 {
		return true
	}
	letters, simple := simpleReaders[stage.Args[0]]
	return !simple || slices.ContainsFunc(stage.Args[1:], func(arg string) bool {
		if strings.HasPrefix(arg, "-") && strings.ContainsAny(arg[1:], "-"+letters) {
			return true
		}
		path := workspace.Resolve(inDir(c.work.Dir, arg))
		return workspace.MayHoldSecrets(filepath.Base(path)) || workspace.Within("/proc", path)
	})
}

// delegation returns the directories in which the listener makes the changes of a worker
// that is confined by spec: those where a name can be protected.
func (c *call) delegation(spec *sandbox.Spec) intercept.Delegation {
	s, d := c.config, intercept.Delegation{Voluntary: c.grant.Unpacks}
	if s.Tier == sandbox.Landlock {
		d.Temp = workspace.Resolve(s.Tier.TempDir(spec.Temp))
	}
	if s.Tier != sandbox.Namespaces && s.Tier != sandbox.Landlock || s.ABI < 2 {
		return d
	}
	protects := append(s.layout.Named(), s.Root, cmp.Or(s.linked, s.Root))
	for _, dir := range append(slices.Clip(spec.Write), s.Tier.TempDir(spec.Temp)) {
		dir = workspace.Resolve(dir)
		holds := func(path string) bool { return workspace.Within(dir, path) }
		if workspace.Within(s.Root, dir) || slices.ContainsFunc(protects, holds) {
			d.Guarded = append(d.Guarded, dir)
		} else {
			d.Free = append(d.Free, dir)
		}
	}
	return d
}

// These programs swap no path while they run. The first change many files.
var (
	bulkPrograms  = []string{"tar", "unzip", "cp", "rm"}
	plainPrograms = append([]string{"cd", "echo", "ls", "mkdir", "mv", "true"}, bulkPrograms...)
)

// onlyUnpacks reports whether a call that runs no code of the project only unpacks, copies or removes,
// one command at a time. The kernel can then make its many changes, while no other call runs.
func (c *call) onlyUnpacks(sequence []string) bool {
	if !slices.ContainsFunc(sequence, func(name string) bool { return slices.Contains(bulkPrograms, name) }) {
		return false
	}
	other := func(name string) bool {
		path := worker.LookPath(name, c.searchPath(), c.work.Dir)
		return !slices.Contains(plainPrograms, name) || path != "" && c.config.layout.Access(path) != workspace.Readable
	}
	for name, value := range c.work.Env.Set {
		if name != "PATH" && variable.Steers(name, value) {
			return false
		}
	}
	return !slices.ContainsFunc(sequence, other)
}
