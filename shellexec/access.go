package shellexec

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// maxAccess bounds the entries of one request, all of which a person must read.
const maxAccess = 32

// Access is what one call may reach beyond the config. Its lists mean what the config's do.
type Access struct {
	Hosts []string `json:"hosts"`
	Ports []int    `json:"ports"`
	// Paths start at the call's directory, and have no globs. A unix socket can be connected
	// to. A missing path in Write is created: a directory if it ends in a slash, else a file.
	Read  []string `json:"read"`
	Write []string `json:"write"`
}

func (a Access) size() int { return len(a.Hosts) + len(a.Ports) + len(a.Read) + len(a.Write) }

// String lists the entries as a question does.
func (a Access) String() string {
	var entries []string
	for _, part := range a.parts() {
		entries = append(entries, part.Command)
	}
	return strings.Join(entries, ", ")
}

// widen gives the call more access. Paths are absolute and resolved.
func (c *call) widen(a Access) error {
	if a.size() == 0 {
		return nil
	}
	c.access = Access{
		Hosts: slices.Concat(c.access.Hosts, a.Hosts), Ports: slices.Concat(c.access.Ports, a.Ports),
		Read: slices.Concat(c.access.Read, a.Read), Write: slices.Concat(c.access.Write, a.Write),
	}
	config, err := c.base.with(c.access)
	if err == nil {
		c.config = config
	}
	return err
}

// with returns s with the paths of a, and the policy that goes with its hosts.
func (s *resolvedConfig) with(a Access) (*resolvedConfig, error) {
	paths := fmt.Sprintf("%q %q", a.Read, a.Write)
	key := fmt.Sprint(len(a.Hosts) > 0, paths)
	if wider, ok := s.widened.Get(key); ok {
		return wider, nil
	}
	wider := *s
	if len(a.Read)+len(a.Write) > 0 {
		wider.paths = paths
	}
	wider.Read, wider.Write, wider.Sockets = slices.Clip(s.Read), slices.Clip(s.Write), slices.Clip(s.Sockets)
	for i, path := range slices.Concat(a.Read, a.Write) {
		switch path = filepath.Clean(path); {
		case isSocket(path):
			wider.Sockets = append(wider.Sockets, path)
			if path == sshAgent() {
				wider.Env = append(slices.Clip(wider.Env), "SSH_AUTH_SOCK")
				wider.Read = append(wider.Read, sshFiles()...)
			}
		case i < len(a.Read):
			wider.Read = append(wider.Read, path)
		default:
			wider.Write = append(wider.Write, path)
		}
	}
	if err := wider.compile(); err != nil {
		return nil, err
	}
	if len(a.Hosts) > 0 && s.brokered() {
		wider.policy = wider.policy.WithHosts()
	}
	s.widened.Add(key, &wider)
	return &wider, nil
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeSocket != 0
}

// addStanding gives the call what the person has granted for longer than one call.
func (c *call) addStanding() error {
	e := c.session.executor
	kept := e.kept.Shell(c.base.Root)
	c.keptRules = kept.Allow
	// A command may since have put a link in a path's way.
	valid := func(paths []string, write bool) []string {
		return slices.DeleteFunc(paths, func(path string) bool {
			return workspace.Resolve(path) != path || !c.base.layout.Grantable(path, write)
		})
	}
	err := c.widen(Access{
		Hosts: kept.Hosts, Ports: kept.Ports,
		Read:  valid(slices.Concat(kept.Read, c.session.envFiles.granted()), false),
		Write: valid(kept.Write, true),
	})
	own := valid(e.ownEnv.List(c.base.Root), true)
	c.ownEnv = slices.DeleteFunc(slices.Clone(own), c.config.layout.Granted)
	return cmp.Or(err, c.widen(Access{Write: own}), c.addKnownHosts())
}

// request checks what a call asks for. It notes the part that the call lacks, which
// approve puts to the person, and widens the call so that the script is judged with it.
func (c *call) request(a Access) error {
	bad := func(format string, args ...any) error {
		return &Refusal{
			Reason: policy.DisallowedArg, Detail: text.Line("access: " + shorten(fmt.Sprintf(format, args...), 400)),
			Suggestion: "Correct the entry, or leave it out.",
		}
	}
	if a.size() > maxAccess {
		return bad("it has %d entries, and the limit is %d", a.size(), maxAccess)
	}
	s, wanted := c.config, &c.wanted
	online := s.Network || s.Tier == sandbox.None
	if c.askedPorts = len(a.Ports) > 0; len(a.Hosts)+len(a.Ports) > 0 && !online && !s.brokered() {
		return bad("hosts and ports cannot be granted on this machine (%s)", s.NoBroker)
	}
	for _, host := range a.Hosts {
		if err := hostfilter.CheckHost(host); err != nil {
			return bad("%v", err)
		}
		if !online && !slices.Contains(slices.Concat(s.Hosts, c.access.Hosts, wanted.Hosts), host) {
			wanted.Hosts = append(wanted.Hosts, host)
		}
	}
	for _, port := range a.Ports {
		if err := hostfilter.CheckPort(port); err != nil {
			return bad("%v", err)
		}
		if !online && !slices.Contains(slices.Concat(s.Ports, c.access.Ports, wanted.Ports), port) {
			wanted.Ports = append(wanted.Ports, port)
		}
	}
	for i, entry := range slices.Concat(a.Read, a.Write) {
		path, write := workspace.Resolve(workspace.Abs(c.work.Dir, entry)), i >= len(a.Read)
		_, missing := os.Stat(path)
		switch {
		case entry == "" || entry[0] == '$' || strings.ContainsAny(path, "*?\x00"):
			return bad("%q is not a path; write it out, with no globs or variables", entry)
		case !s.layout.Grantable(path, write):
			return &Refusal{
				Reason: policy.ProtectedPath,
				Detail: text.Line(shorten(path, 300)) +
					" is or holds sinkguard's state_dir or config, the workspace, /proc, " +
					"or an entry of shell.hide or shell.protect, so no call can be given it",
				Suggestion: "Ask for a narrower path, or do without it.",
			}
		case isSocket(path) && !slices.Contains(s.Sockets, path):
			wanted.Read = append(wanted.Read, path)
		case c.reaches(path, write) && (!write || !s.seatbeltHolds(path)):
		case missing != nil && (!write || !workspace.IsDir(filepath.Dir(path))):
			return bad("%s does not exist", path)
		case missing != nil && strings.HasSuffix(entry, "/"):
			wanted.Write = append(wanted.Write, path+"/")
		case write:
			wanted.Write = append(wanted.Write, path)
		default:
			wanted.Read = append(wanted.Read, path)
		}
	}
	return c.widen(c.wanted)
}

// reaches reports whether the call can use a resolved path already.
func (c *call) reaches(path string, write bool) bool {
	s, has := c.config, c.config.layout.Access(path)
	if s.Tier == sandbox.Namespaces && sandbox.PrivateAncestor(path) != "" && !s.insideGrant(path) {
		// The layout speaks of the session's own /tmp.
		return !write && has != workspace.Hidden && workspace.WithinAny(slices.Concat(s.Read, s.tools), path)
	}
	return has == workspace.Writable || !write && has >= workspace.Readable
}

// createWanted makes the missing paths that the person has let the call write, since the
// kernel grants only what exists.
func (c *call) createWanted() (err error) {
	for _, path := range c.wanted.Write {
		switch {
		case workspace.Exists(path), workspace.Within(c.config.Root, path):
		case strings.HasSuffix(path, "/"):
			err = cmp.Or(err, os.Mkdir(path, 0o777))
		default:
			f, failed := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o666)
			err = cmp.Or(err, failed, f.Close())
		}
	}
	return err
}

// parts lists a for a question.
func (a Access) parts() (parts []approval.Part) {
	add := func(what, why string) { parts = append(parts, approval.Part{Command: what, Why: why}) }
	for _, host := range a.Hosts {
		add("host "+host, "The command may connect to it, and send it whatever it can read.")
	}
	for _, port := range a.Ports {
		add(fmt.Sprint("port ", port), "The command may connect to this port of your machine.")
	}
	for _, path := range a.Read {
		switch {
		case path == sshAgent():
			add("ssh agent "+path, "The command may log in and sign as you.")
		case isSocket(path):
			add("socket "+path, "The command may connect to it, and do all that its server offers.")
		case workspace.HoldsHome(path):
			add("read "+path, "The command may read all of it, with your ssh keys and cloud credentials.")
		default:
			add("read "+path, "The command may read all of it.")
		}
	}
	for _, path := range a.Write {
		add("write "+path, "The command may read, change and delete all of it. Undo covers only the workspace.")
	}
	return parts
}

// always returns the rule that would let the call run from now on, or nil if no rule may.
func (c *call) always(asks []policy.Part) *approval.Grant {
	w := c.wanted
	g := &approval.Grant{Workspace: c.config.Root, Hosts: w.Hosts, Ports: w.Ports, Read: w.Read}
	for _, path := range w.Write {
		g.Write = append(g.Write, filepath.Clean(path))
	}
	for _, p := range asks {
		if repeatable(p) && !slices.Contains(g.Allow, p.Rule) {
			g.Allow = append(g.Allow, p.Rule)
		}
	}
	if len(g.Allow)+w.size() == 0 || slices.ContainsFunc(w.Read, isSocket) {
		return nil
	}
	return g
}
