package shellexec

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// This file lets one call log in or sign with the user's keys.

const unknownHost = "host key verification failed"

// What ssh and git print when they have no key, in lower case.
var (
	loginPhrases = []string{
		"permission denied (publickey", unknownHost, "could not open a connection to your authentication agent",
	}
	signingPhrases = []string{"failed to write commit object", "unable to sign the tag"}
)

// sshAgent returns the socket of the user's ssh agent, or "".
func sshAgent() string {
	if path := os.Getenv("SSH_AUTH_SOCK"); filepath.IsAbs(path) && isSocket(path) {
		return workspace.Resolve(path)
	}
	return ""
}

// sshFiles returns what ssh must read to use the agent: its settings, the hosts that it
// knows and the public keys.
func sshFiles() (paths []string) {
	for _, name := range []string{"config", "known_hosts*", "*.pub", "allowed_signers"} {
		found, _ := filepath.Glob(workspace.Abs("/", "~/.ssh/"+name)) // the patterns are valid
		for _, path := range found {
			paths = append(paths, workspace.Resolve(path))
		}
	}
	return paths
}

// usesAgent reports whether a part that asks is one of the clients that log in over ssh.
func usesAgent(p policy.Part) bool {
	name, _, _ := strings.Cut(p.Rule, " ")
	return p.Network && slices.Contains([]string{"git", "ssh", "scp", "sftp", "rsync"}, name) && sshAgent() != ""
}

// knownHosts returns the user's record of ssh hosts.
func knownHosts() string { return workspace.Resolve(workspace.Abs("/", "~/.ssh/known_hosts")) }

// addKnownHosts lets ssh check whom it talks to, if the call may reach a host on more than the web's ports.
func (c *call) addKnownHosts() error {
	hasPort := func(host string) bool { _, _, err := net.SplitHostPort(host); return err == nil }
	if !slices.ContainsFunc(slices.Concat(c.config.Hosts, c.access.Hosts), hasPort) {
		return nil
	}
	if file := knownHosts(); workspace.Exists(file) && c.config.layout.Grantable(file, false) &&
		!slices.Contains(c.access.Read, file) {
		return c.widen(Access{Read: []string{file}})
	}
	return nil
}

// sshFetches are the parts that need no approval for a granted host, and may yet have to log in.
var sshFetches = []string{"git clone", "git fetch", "git pull", "git ls-remote"}

// askForAgent makes d ask about each fetch that would fail without the user's agent.
func (c *call) askForAgent(d *policy.Decision) {
	for i, p := range d.Commands {
		if p.Verdict == policy.Allow && slices.Contains(sshFetches, p.Rule) && c.hasHosts() && c.lacksAgent() &&
			git.UsesSSH(git.Settings(c.config.Root, c.work.Dir), strings.Fields(unquote.Replace(p.Command))) {
			p.Verdict, p.Network, p.Detail = policy.Ask, true, "`"+p.Rule+"` logs in over ssh."
			d.Commands = slices.Clone(d.Commands)
			d.Commands[i] = p
		}
	}
}

var unquote = strings.NewReplacer(`"`, "", "'", "")

// lacksAgent reports whether the user has an agent, and has given the call neither that nor a key in ~/.ssh.
func (c *call) lacksAgent() bool {
	agent, dir, public := sshAgent(), workspace.Resolve(workspace.Abs("/", "~/.ssh")), sshFiles()
	return agent != "" && !slices.Contains(c.config.Sockets, agent) &&
		!slices.ContainsFunc(c.config.Read, func(path string) bool {
			return workspace.Within(path, dir) || workspace.Within(dir, path) && !slices.Contains(public, path)
		})
}

// explainKeys returns a note if output shows a failure to log in or to sign.
func (c *call) explainKeys(output message) string {
	if output.says(signingPhrases...) {
		return c.explainSigning()
	} else if !output.says(loginPhrases...) {
		return ""
	}
	switch agent, keys := sshAgent(), workspace.Resolve(workspace.Abs("/", "~/.ssh")); {
	case output.says(unknownHost) && (c.reaches(knownHosts(), false) || !workspace.Exists(knownHosts())):
		return "ssh does not know this host's key, and commands cannot add one. Ask the user to connect to it once."
	case agent == "" && workspace.IsDir(keys) && !slices.Contains(c.config.Read, keys):
		return "commands cannot read the user's ssh keys, and there is no agent. " + workspace.AskFor("read", keys)
	case agent != "" && !slices.Contains(c.config.Sockets, agent):
		return "commands have no ssh agent. " + workspace.AskFor("read", agent)
	}
	return ""
}

// explainSigning names what git needs to sign, by its config.
func (c *call) explainSigning() string {
	settings := map[string]string{}
	for _, s := range git.Settings(c.config.Root, c.config.Root) {
		settings[s.Name()] = s.Value
	}
	key, paths := "write", []string{workspace.Abs("/", cmp.Or(os.Getenv("GNUPGHOME"), "~/.gnupg"))}
	if settings["gpg.format"] == "ssh" {
		file := workspace.Abs(c.config.Root, settings["user.signingkey"])
		key, paths = "read", []string{file, sshAgent()}
		if sshAgent() == "" || !strings.HasSuffix(file, ".pub") {
			paths = append(paths, strings.TrimSuffix(file, ".pub"), file+".pub")
		}
	} else {
		paths = append(paths, filepath.Join(paths[0], "S.gpg-agent"),
			fmt.Sprintf("/run/user/%d/gnupg/S.gpg-agent", os.Getuid()))
	}
	granted := slices.Concat(c.config.Read, c.config.Write, c.config.Sockets, []string{c.config.Root})
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return !workspace.Exists(path) || slices.Contains(granted, workspace.Resolve(path))
	})
	if slices.Sort(paths); len(paths) == 0 {
		return ""
	}
	return "git cannot reach the user's signing key. " + workspace.AskFor(key, slices.Compact(paths)...)
}
