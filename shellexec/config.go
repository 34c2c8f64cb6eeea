package shellexec

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	maxTimeout       = 10 * time.Minute
	defaultTimeout   = 2 * time.Minute
	defaultWait      = 50 * time.Second
	defaultMaxOutput = 32 << 10
	largestMaxOutput = 16 << 20
	defaultMaxMemory = 4 << 30
	defaultOversize  = 1 << 20
	leastMaxMemory   = 64 << 20
)

// Config is the shell section of the config file. Its zero value is the
// default profile in the working directory. Relative paths start at Root.
type Config struct {
	// Root is the workspace. It may not be the home directory, or above it.
	Root string
	// StateDir is sinkguard's own directory, which commands can never reach.
	// The default is $XDG_STATE_HOME/sinkguard.
	StateDir string

	// Profile, the rules and the two verdicts are as in [policy.Config].
	Profile          string
	Allow, Ask, Deny []policy.Rule
	Default, Writes  policy.Verdict

	// Sandbox is "auto" (the default: the best tier that works), "required"
	// (that, but fail without a kernel tier), "landlock" or "off".
	Sandbox string
	// Hosts are what commands may connect to: names, "*.name" or addresses, each with ":port"
	// or else for ports 80 and 443. Ports are the same for the machine's loopback.
	Hosts []string
	Ports []int
	// Network lets every command use all of IP instead.
	Network bool
	// Sockets, Read and Write are what commands may reach outside the workspace.
	Sockets, Read, Write []string
	// Protect and Hide are kept read-only and unreadable. They may hold globs.
	Protect, Hide []string
	// Env names more variables to pass to commands, as globs.
	Env []string

	// Timeout is for a call that names none. The default is two minutes.
	Timeout time.Duration
	// Wait is how long a client is kept waiting, for a command or for the person. The
	// default is 50 seconds, since many clients give up after 60.
	Wait time.Duration
	// MaxOutput is the bytes kept of stdout, and of stderr. The default is 32 KiB. Unless
	// it is raised, both are cut further to keep a result under 40,000 characters.
	MaxOutput int
	// MaxMemory is the bytes that one call's processes may hold. The default is 4 GiB.
	MaxMemory int64

	// Oversize is the bytes above which a write of known size must be confirmed.
	// The default is 1 MiB.
	Oversize int64
	// MirrorDir gets a copy of what redirections, tee and WriteFile write, up to
	// MirrorSize bytes in all. The defaults are a directory in StateDir, and 512 MiB.
	MirrorDir  string
	MirrorSize int64
	// Journal holds the exclusions and limits of the change record.
	Journal JournalConfig
	// NoJournal turns the change record off, and with it undo and the reverting
	// of protected files.
	NoJournal bool
}

// JournalConfig is the shell.journal section of the config file. A zero limit means its default.
type JournalConfig struct {
	// Exclude adds to the default exclusions, and Include overrides both. An entry
	// is a glob for a name at any depth or, with a slash, a path from the root.
	Exclude, Include []string
	// MaxFileSize is the largest file whose content is copied. The default is 16 MiB.
	MaxFileSize int64
	// MaxFiles is the most files and directories that the workspace may hold. The default is 250,000.
	MaxFiles int
	// MaxSize bounds the store. The default is 2 GiB.
	MaxSize int64
	// MaxAge is how long a change is kept. The default is 30 days.
	MaxAge time.Duration
}

// ConfigError is a fault in a [Config], with the key as the config file spells it.
type ConfigError = policy.ConfigError

func badKey(key, format string, args ...any) error {
	return &ConfigError{Key: key, Err: fmt.Errorf(format, args...)}
}

// withDefaults checks c, fills in its defaults and makes its paths absolute. It
// needs nothing to exist.
func (c Config) withDefaults() (Config, error) {
	wd, err := os.Getwd()
	if err != nil && !filepath.IsAbs(c.Root) {
		return c, badKey("root", "the working directory is gone (%v); name the workspace by its full path", err)
	}
	c.Root = workspace.Resolve(workspace.Abs(wd, c.Root))
	if workspace.HoldsHome(c.Root) {
		return c, badKey("root", "%s is the home folder or above it, which commands must not have; name a project "+
			"folder with --root", c.Root)
	}
	if c.StateDir == "" {
		if c.StateDir, err = workspace.StateDir(); err != nil {
			return c, &ConfigError{Key: "state_dir", Err: err}
		}
	}
	c.StateDir = workspace.Resolve(workspace.Abs(wd, c.StateDir))
	if workspace.Within(c.StateDir, c.Root) {
		return c, badKey("root", "%s is in state_dir, which commands may not reach; move one of the two", c.Root)
	}

	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.Wait = cmp.Or(c.Wait, defaultWait)
	c.MaxOutput = cmp.Or(c.MaxOutput, defaultMaxOutput)
	c.MaxMemory = cmp.Or(c.MaxMemory, defaultMaxMemory)
	c.Oversize = cmp.Or(max(c.Oversize, 0), defaultOversize)
	c.MirrorDir = workspace.Resolve(workspace.Abs(c.Root,
		cmp.Or(c.MirrorDir, filepath.Join(workspace.StateDirFor(c.StateDir, c.Root), "mirror"))))
	switch {
	case workspace.Within(c.MirrorDir, c.Root) || workspace.Within(c.MirrorDir, c.StateDir):
		return c, badKey("mirror_dir", "%s holds the workspace or state_dir; give the mirror a folder of its own",
			c.MirrorDir)
	case c.Timeout < 0 || c.Timeout > maxTimeout:
		return c, badKey("timeout", "%v is out of range; the most is %v", c.Timeout, maxTimeout)
	case c.Wait < 0:
		return c, badKey("wait", "%v is negative", c.Wait)
	case c.MaxOutput < 0 || c.MaxOutput > largestMaxOutput:
		return c, badKey("max_output", "%d bytes is out of range; the most is 16MiB", c.MaxOutput)
	case c.MaxMemory < leastMaxMemory:
		return c, badKey("max_memory", "%d bytes is too little to run anything; the least is 64MiB", c.MaxMemory)
	}
	return c, c.checkLists()
}

// resolveGrants follows the links in the granted paths. It drops and returns those that a command may have
// led elsewhere, with a link in a place that it can write.
func (c *Config) resolveGrants() (dropped []string) {
	writable := []string{c.Root}
	for _, entry := range c.Write {
		writable = append(writable, workspace.Resolve(workspace.Abs(c.Root, entry)))
	}
	for _, list := range []*[]string{&c.Sockets, &c.Read, &c.Write} {
		var resolved []string
		for _, entry := range *list {
			if path := workspace.Abs(c.Root, entry); workspace.FollowsLinkIn(writable, path) {
				dropped = append(dropped, path)
			} else {
				resolved = append(resolved, workspace.Resolve(path))
			}
		}
		*list = resolved
	}
	return dropped
}

func (c Config) checkLists() error {
	for i, host := range c.Hosts {
		if err := hostfilter.CheckHost(host); err != nil {
			return &ConfigError{Key: fmt.Sprintf("hosts[%d]", i), Err: err}
		}
	}
	for i, port := range c.Ports {
		if err := hostfilter.CheckPort(port); err != nil {
			return &ConfigError{Key: fmt.Sprintf("ports[%d]", i), Err: err}
		}
	}
	for key, list := range map[string][]string{
		"sockets": c.Sockets, "read": c.Read, "write": c.Write, "protect": c.Protect, "hide": c.Hide, "env": c.Env,
	} {
		for i, entry := range list {
			at := fmt.Sprintf("%s[%d]", key, i)
			_, globErr := path.Match(entry, "")
			switch {
			case entry == "":
				return badKey(at, "is empty")
			case entry[0] == '$':
				return badKey(at, `variables are not expanded; write %q out, with "~/" for the home folder`, entry)
			case key == "env" && (globErr != nil || slices.Contains([]byte(entry), '=')):
				return badKey(at, "%q is not a variable's name; list names here, and set their values where "+
					"sinkguard is started", entry)
			case key == "hide" && workspace.Within(workspace.Abs(c.Root, entry), c.Root):
				return badKey(at, "%q would hide the whole workspace", entry)
			}
		}
	}
	return nil
}
