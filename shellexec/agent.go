package shellexec

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// This file lets one call log in or sign with the user's keys.

// What ssh and git print when they have no key, in lower case.
var (
	loginPhrases = []string{
		"permission denied (publickey", "host key verification failed",
		"could not open a connection to your authentication agent",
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

// explainKeys returns a note if output shows a failure to log in or to sign.
func (c *call) explainKeys(output message) string {
	if output.says(signingPhrases...) {
		return c.explainSigning()
	} else if !output.says(loginPhrases...) {
		return ""
	}
	switch agent, keys := sshAgent(), workspace.Resolve(workspace.Abs("/", "~/.ssh")); {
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
	own := git.ReadConfig(filepath.Join(git.CommonDir(git.Dir(git.Top(c.config.Root))), "config"))
	for _, s := range slices.Concat(git.ReadUser(c.config.Root).Settings, own) {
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
