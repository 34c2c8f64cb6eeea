package shellexec

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// resolvedConfig is a Config with defaults applied and the sandbox probed.
// Building one changes nothing on disk, and it is immutable.
type resolvedConfig struct {
	Config
	sandbox.Support

	bash   string   // the shell's file; "" if there is none
	tools  []string // readable, for the programs on PATH
	ignore string   // the user's global ignore file, which a worker may have a copy of
	pnpmRC string   // see openPnpmRC
	cache  string   // writable, for build caches; may be ""
	layers string   // beside cache, for what commands write to the user's stores
	linked string   // writable: Root's repository, if that is outside it
	top    string   // readable: the work tree, if Root is only a part of it

	generation int // how many reloads came before it

	dropped    []string // see resolveGrants
	mirrorPins []string // directories that must stay in place for the mirror's sake

	rules  policy.Config
	policy *policy.Policy
	layout *workspace.Layout

	credentials func() []string // the files in granted trees that commands must not read
	secretFiles func() []string

	widened *lru.Cache[string, *resolvedConfig] // see with
	paths   string                              // names what with has added, to tell workers apart
}

func resolve(c Config) (*resolvedConfig, error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &resolvedConfig{Config: c, tools: toolchain.Grants(c.Root), ignore: git.ReadUser(c.Root).Ignore}
	s.dropped = s.resolveGrants()
	if s.top, s.linked = git.Outside(c.Root); s.top != "" {
		s.tools = append(s.tools, s.top)
	}
	if s.Support, err = support(c.Sandbox); err != nil {
		return nil, err
	}
	if dirs := workspace.CacheDirsFor(c.Root); dirs != nil && s.Tier != sandbox.None &&
		!workspace.WithinAny([]string{c.Root, c.StateDir}, dirs[0]) {
		s.cache, s.layers = dirs[0], dirs[1]
	}
	s.bash, s.pnpmRC = s.findBash(), workspace.Resolve(toolchain.PnpmRC())
	s.mirrorPins = s.aboveMirror()
	s.widened, _ = lru.New[string, *resolvedConfig](16) // it fails only for a size that is not positive
	return s, s.compile()
}

// compile builds what follows from the grants.
func (s *resolvedConfig) compile() (err error) {
	c := s.Config
	s.rules = policy.Config{
		Profile: c.Profile, Allow: c.Allow, Ask: c.Ask, Deny: c.Deny, Default: c.Default, Writes: c.Writes,
		Root: c.Root, Read: slices.Concat(c.Read, s.tools), Write: slices.Concat(c.Write, s.writable()),
		Protect: slices.Concat(c.Protect, s.ownFiles()), Hide: slices.Concat(c.Hide, []string{c.StateDir}),
		Mode: s.policyMode(), NoListener: s.listenerError() != nil,
	}
	if s.Tier == sandbox.Namespaces {
		s.rules.Write = append(s.rules.Write, sandbox.PrivateDirs...)
		if top := sandbox.PrivateAncestor(c.Root); top != "" && !s.insideGrant(top) {
			s.rules.Read = append(s.rules.Read, top)
		}
	} else {
		s.rules.Write = append(s.rules.Write, filepath.Join(s.Tier.TempParent(), sandbox.TempPattern))
	}
	stores := grantedStores(s.stores())
	if s.Tier == sandbox.None || s.Tier != sandbox.Namespaces && s.rules.NoListener {
		s.rules.Read = append(s.rules.Read, stores...)
	} else {
		s.rules.Write = append(s.rules.Write, stores...)
	}
	s.layout = workspace.New(workspace.Config{
		Root: c.Root, Read: s.rules.Read, Write: s.rules.Write, Protect: s.rules.Protect, Hide: s.rules.Hide,
		Top: s.top, Shared: slices.Concat(c.Write, s.tools), Tracked: git.Tracked,
	})
	s.credentials = sync.OnceValue(func() []string { return s.layout.Credentials(s.grantedTrees()) })
	s.secretFiles = sync.OnceValue(s.outsideSecretFiles)
	if s.policy, err = policy.New(s.rules); err == nil && len(s.Hosts) > 0 && s.brokered() {
		s.policy = s.policy.WithHosts()
	}
	return err
}

// grantedTrees returns the directories outside the workspace that may hold the user's credentials.
func (s *resolvedConfig) grantedTrees() []string {
	return slices.Concat(s.Read, s.Write, s.tools, []string{"/opt", "/usr/local"})
}

func (s *resolvedConfig) policyMode() policy.Mode {
	switch {
	case s.Tier == sandbox.None:
		return policy.Unconfined
	case s.Tier == sandbox.Landlock && s.listenerError() != nil:
		return policy.Landlock
	case s.Network || s.Tier == sandbox.Landlock && !s.brokered():
		return policy.Sandboxed
	}
	return policy.OwnLoopback
}

// writable returns the grants outside the workspace.
func (s *resolvedConfig) writable() []string {
	return slices.DeleteFunc(slices.Concat(s.Write, []string{s.cache, s.linked}), func(path string) bool {
		return path == "" || workspace.Within(s.Root, path)
	})
}

// insideGrant reports whether path is in the workspace or a write grant.
func (s *resolvedConfig) insideGrant(path string) bool {
	return slices.ContainsFunc(append(s.writable(), s.Root),
		func(dir string) bool { return workspace.Within(dir, path) })
}

// ownFiles returns those of sinkguard's files that commands could otherwise
// change: the record of what they did, and the rules for the next start.
func (s *resolvedConfig) ownFiles() (paths []string) {
	if dir, ok := workspace.ConfigDir(); ok {
		paths = append(paths, workspace.Resolve(dir))
	}
	if !workspace.Within(s.StateDir, s.MirrorDir) {
		paths = append(paths, s.MirrorDir)
	}
	if program, err := os.Executable(); err == nil {
		paths = append(paths, workspace.Resolve(program))
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		return !s.insideGrant(path) || workspace.Within(path, s.Root)
	})
}
