package shellexec

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// The kernel tells a program that it was denied, and does not tell us. So the
// cause is guessed from what programs print, in lower case.
var (
	deniedPhrases = []string{
		"permission denied", "read-only file system", "operation not permitted", "resource busy", "eacces", "erofs",
	}
	writingPhrases = []string{
		"read-only file system", "erofs", "cannot create", "cannot touch", "cannot remove", "unable to create", "mkdir",
	}
	// entryPhrases speak of removing or replacing a name, which takes a grant on its directory.
	entryPhrases = []string{
		"cannot remove", "to remove", "cannot move", "temporary file", "unlink '", "rename '", "rmdir '",
	}
	connectPhrases = []string{"t connect", "to connect", "connection failed"}
	missingPhrases = []string{"no such file or directory", "enoent"}
	// A program with a resolver of its own fails to look a name up, and so never reaches the host filter.
	offlinePhrases = []string{
		"network is unreachable", "could not resolve host", "temporary failure in name resolution",
		"name or service not known", "enetunreach", "eai_again", "getaddrinfo enotfound", "dial tcp: lookup",
		"unknownhostexception:", "unable to resolve host", "nodename nor servname",
	}

	// searchHit is a line of grep -n or rg -n, which quotes a file and reports nothing.
	searchHit = text.LazyRegexp(`^(\S+:)?\d+:(\s{2}|\t|[^\d\s])`)
	// missingEditor is bash's complaint about a program with which models are used to editing files.
	missingEditor = text.LazyRegexp(`\b(apply[-_]?patch|\w*(?:edit|replace|write_file)\w*|vim?|nano|ed)['’]?: ` +
		`(?:command )?not found`)
	// pathInMessage finds a quoted name, or else a word.
	pathInMessage = text.LazyRegexp(`'([^']+)'|"([^"]+)"|‘([^’]+)’|(?:unix://)?([^\s:'"‘,()]+)`)
	hostInMessage = text.LazyRegexp(
		`(?i)(?:resolve host(?:name| address)?:? |eai_again |enotfound |lookup |exception: |host=|connect to )` +
			`['‘]?([\w.-]+)`)
	urlInMessage  = text.LazyRegexp(`\b(https?|ssh|git)://(?:[^\s/@]*@)?([\w.-]+)(:\d+)?`)
	portInMessage = text.LazyRegexp(`(?:localhost|127\.0\.0\.1|::1)\W{0,2}(?::| port[ =]?)(\d+)`)
)

const (
	maxSuspectLines = 20
	maxDenialNotes  = 3

	likelyCause = "The sandbox is the likely cause: %s"
	readOnly    = "is protected and read-only, as shell.protect and the files that tools run outside the sandbox are."
)

// explain notes what stood in the command's way. A stopped program reads like a
// denial by the sandbox, so then that is not guessed at.
func (c *call) explain(result *Result) {
	c.reportNetwork(result)
	notes := c.stopped.take()
	if result.Notes = append(result.Notes, notes[:min(len(notes), maxDenialNotes)]...); !c.stopped.any() {
		c.explainDenials(result)
	}
	for i, note := range result.Notes {
		result.Notes[i] = c.session.executor.secrets.Mask(note)
	}
}

// explainDenials adds a note when the sandbox is the likely cause of a failure,
// with the access argument that would lift it.
func (c *call) explainDenials(result *Result) {
	output := result.Stderr + "\n"
	if result.ExitCode != 0 || strings.Contains(c.label, "2>&1") {
		output += result.Stdout
	} else if result.Stderr == "" {
		return
	}
	if end := result.Stderr + result.Stdout[max(0, len(result.Stdout)-1000):]; strings.Contains(end, "not found") {
		if m := missingEditor().FindStringSubmatch(end); m != nil {
			result.note("There is no program `%s` here. To change a file, use the edit_file tool.", m[1])
		}
	}
	if c.config.Tier == sandbox.None || c.work.File != nil {
		return
	}
	// The files that ssh and git name on the way are only a part of what they lack.
	if note := c.explainKeys(message{text: output}); note != "" {
		result.note(likelyCause, note)
		return
	}
	var notes []string
	suspects, read := 0, 0
	for line := range strings.Lines(output) {
		m := message{text: line[:min(len(line), 1000)], dir: result.Dir, failed: result.ExitCode != 0,
			stderr: read <= len(result.Stderr)}
		if read += len(line); !m.stderr && searchHit().MatchString(m.text) {
			continue
		}
		note, suspect := c.explainLine(m)
		if note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
			result.note(likelyCause, note)
		}
		if suspect {
			suspects++
		}
		if suspects == maxSuspectLines || len(notes) == maxDenialNotes {
			break
		}
	}
}

// A message is one line of a call's output.
type message struct {
	text, dir      string
	stderr, failed bool
}

func (m message) says(phrases ...string) bool {
	lower := strings.ToLower(m.text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
}

// explainLine returns a note, if any, and whether finding out took a look at the machine.
func (c *call) explainLine(m message) (note string, suspect bool) {
	offline := !c.grant.Network && !c.network.everRefused.Load()
	switch port := c.closedPort(m); {
	case port != 0:
		return "on macOS a port on localhost needs a grant, even if your own command listens there. " +
			workspace.AskFor("ports", port) + " For a port that changes at each run, they must set shell.network.", true
	case offline && m.says("disabled by goproxy=off"):
		return "Go cannot download modules in this call. " +
			"Run `go mod download` (or `go get MODULE`) by itself first.", true
	case offline && m.says(offlinePhrases...):
		return c.explainOffline(m), true
	case c.config.Tier == sandbox.Landlock && m.says("out of pty devices", "create window failed"):
		return "the landlock tier has no pseudo-terminals, and no setting adds them. Use pipes.", true
	case m.says("kill") && m.says("not permitted", "eperm") && c.session.runningJobs() > 0:
		return `a call cannot signal the processes of a job. End that with the job tool's action "kill".`, true
	case m.says("does not appear to be a git repository", "fatal: repository '", "error: failed to push some refs to"):
		return c.explainRemote(m), true
	case m.says("socket type not supported") && c.config.Tier != sandbox.Seatbelt:
		m.stderr = false // so that only a socket that it names is offered
		return cmp.Or(c.explainDenied(m), "below Linux 7.1, commands have no unix datagram sockets."), true
	case m.says(deniedPhrases...):
		return c.explainDenied(m), true
	case m.failed && m.says(connectPhrases...) && c.network.sockets.any():
		return c.explainSocket(), true
	case m.says(missingPhrases...):
		return c.explainMissing(m), true
	}
	return "", false
}

// closedPort returns the port on localhost that a line shows Seatbelt to have closed to the call, or 0.
func (c *call) closedPort(m message) int {
	if c.config.Tier != sandbox.Seatbelt || c.grant.Network || !m.says("failed to connect", "not permitted", "eperm") {
		return 0
	}
	if found := portInMessage().FindStringSubmatch(m.text); found != nil {
		if port, _ := strconv.Atoi(found[1]); !slices.Contains(c.grants().Ports, port) {
			return port
		}
	}
	return 0
}

// explainOffline names the host that a line complains of, if it can. The port comes from
// a URL for that host, in the line or else in the script.
func (c *call) explainOffline(m message) string {
	if !c.config.brokered() {
		return "the network is off. Send the command that needs it by itself, and the user is asked."
	}
	var host, port string
	if named := hostInMessage().FindStringSubmatch(m.text); named != nil {
		host = strings.TrimSuffix(named[1], ".")
	}
	if strings.HasPrefix(m.text, "ssh:") {
		port = ":22"
	}
	for _, url := range urlInMessage().FindAllStringSubmatch(m.text+"\n"+c.label, 20) {
		if host == "" || host == url[2] {
			host, port = url[2], cmp.Or(url[3], map[string]string{"ssh": ":22", "git": ":9418"}[url[1]])
			break
		}
	}
	if net.ParseIP(host).IsLoopback() || hostfilter.CheckHost(host+port) != nil {
		return "commands can reach only the hosts in shell.hosts. " + workspace.AskFor("hosts", "HOST")
	}
	return "commands cannot reach " + host + port + ". " + workspace.AskFor("hosts", host+port) +
		" For every call, they can add it to shell.hosts."
}

// explainRemote explains a git command that cannot reach a repository elsewhere on the machine.
func (c *call) explainRemote(m message) string {
	push := strings.Contains(c.label, "push")
	for _, path := range c.pathsIn(strings.ReplaceAll(m.text, "file://", ""), m.dir) {
		hidden := c.config.layout.Access(path) == workspace.Hidden
		if workspace.IsDir(path) && !hidden && !c.reaches(workspace.Resolve(path), push) {
			return c.outside(path, push)
		}
	}
	return ""
}

func (c *call) explainMissing(m message) string {
	for _, path := range c.pathsIn(m.text, m.dir) {
		// A pattern matches nothing in a directory that cannot be listed.
		if at := strings.IndexAny(path, "*?["); at >= 0 {
			dir := workspace.Resolve(filepath.Dir(path[:at+1]))
			if workspace.IsDir(dir) && !c.reaches(dir, false) && !closedToUser(dir) && dir != "/tmp" {
				return c.outside(dir, false)
			}
		}
		// Where mounts alone confine, what is not granted is not there.
		exists, write := workspace.Exists(path), m.says(writingPhrases...)
		if exists && c.config.MountsOnly() && c.config.layout.Access(path) == workspace.Outside {
			return c.outside(path, write)
		}
		if c.config.Tier == sandbox.Namespaces && c.onlyOnMachine(path) {
			return "/tmp is private to this session. In the machine's, " + c.outside(path, !exists || write)
		}
	}
	return ""
}

func (c *call) explainDenied(m message) string {
	paths := c.pathsIn(m.text, m.dir)
	for _, path := range paths {
		if note := c.explainPath(path, m); note != "" {
			return note
		}
	}
	if note := c.explainSocket(); note != "" {
		return note
	}
	for _, name := range []string{"node_modules", ".venv"} { // a git worktree may link them to the main one's
		if dir := workspace.Resolve(filepath.Join(c.config.Root, name)); len(paths) == 0 && workspace.IsDir(dir) &&
			!c.reaches(dir, false) {
			return name + " is a link, and " + c.outside(dir, false)
		}
	}
	switch {
	case !m.stderr && !m.failed:
		return ""
	case c.config.Profile == "readonly" && (len(paths) == 0 || slices.ContainsFunc(paths, c.config.insideGrant)):
		return "the workspace is read-only, by shell.profile."
	case c.looked.any(): // a hidden .env file is the likelier cause, and has its own note
	case len(paths) == 0 && m.stderr && m.failed && !m.says("operation not permitted", "resource busy"):
		return "commands can reach little outside the workspace. To ask the user for a path or a socket, " +
			`send execute_command with access: {"read":["PATH"]} or {"write":["PATH"]}.` +
			" For every call, they can add it to shell.read, shell.write or shell.sockets."
	}
	return ""
}

// lookupDirs hold the sockets that the C library tries for users, hosts and logs, and does without.
var lookupDirs = []string{"/run/nscd", "/run/systemd", "/var/lib/sss"}

// explainSocket names a unix socket that the broker has refused, for a message that does not.
func (c *call) explainSocket() string {
	for _, name := range slices.Backward(c.network.sockets.take()) {
		if strings.HasPrefix(name, "@") {
			return text.Line(name) + " is an abstract socket outside the sandbox, and no setting opens those."
		} else if !workspace.WithinAny(lookupDirs, name) {
			return c.outside(name, false)
		}
	}
	return ""
}

// closedToUser reports whether path is a file or directory that the user cannot open either.
func closedToUser(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return os.IsPermission(err)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		_ = f.Close()
	}
	return os.IsPermission(err)
}

// onlyOnMachine reports whether path, or its directory, is in the machine's /tmp
// and not in the session's.
func (c *call) onlyOnMachine(path string) bool {
	target := workspace.Resolve(path)
	if host, granted := c.session.hostPath(target); sandbox.PrivateAncestor(target) == "" || granted && host == target {
		return false
	}
	_, inGrant := c.session.hostPath(filepath.Dir(target))
	return workspace.Exists(target) || !inGrant && workspace.IsDir(filepath.Dir(target))
}

// pathsIn returns the words of a message that are paths: they exist, have a slash, or are
// names that Seatbelt holds.
func (c *call) pathsIn(line, dir string) (paths []string) {
	for _, m := range pathInMessage().FindAllStringSubmatch(line, 40) {
		word := m[1] + m[2] + m[3] + m[4]
		// What stands before the first colon is the program that complains.
		if strings.HasPrefix(line, word+": ") && strings.Count(line, ": ") > 1 {
			continue
		}
		path := workspace.Abs(dir, word)
		if workspace.Exists(path) || strings.Contains(word, "/") || c.config.seatbeltHolds(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// outside says that a path is beyond the call's reach, and how to ask for it.
func (c *call) outside(path string, write bool) string {
	state, setting := " is outside the workspace. ", "shell.read"
	if isSocket(path) {
		state, setting, write = " is a socket outside the sandbox. ", "shell.sockets", false
	} else if write {
		state, setting = " is outside the workspace, and cannot be changed. ", "shell.write"
	}
	var needs *approval.Grant
	grant, ok := c.config.layout.GrantFor(path, write)
	if ok && workspace.Exists(grant) { // a kept rule creates nothing
		needs = &approval.Grant{Workspace: c.config.Root, Read: []string{grant}}
		if write {
			needs.Read, needs.Write = nil, needs.Read
		}
	}
	c.reportDenied(path+state, needs)
	note := text.Line(path) + state + c.config.layout.AccessFor(path, write)
	if ok {
		note += " For every call, they can add it to " + setting + "."
	}
	return note
}

// reportDenied tells the caller of a path that was refused, for the user to see.
func (c *call) reportDenied(why string, needs *approval.Grant) {
	if c.onDenied != nil {
		c.onDenied(c.session.executor.secrets.Mask(strings.TrimSpace(why)), needs)
	}
}

func (c *call) explainPath(path string, m message) string {
	shown, dir := text.Line(path), workspace.Resolve(filepath.Dir(path))
	_, missing := os.Stat(path)
	write := missing != nil || m.says(writingPhrases...)
	if missing != nil && m.says("mkdir", "directory") {
		path += "/"
	}
	switch access := c.config.layout.Access(path); {
	case workspace.Within("/proc", path): // it means something else to this process, and cannot be granted
	case access == workspace.Hidden && workspace.Within(c.config.StateDir, workspace.Resolve(path)):
		c.reportDenied(shown+" is in state_dir.", nil)
		return shown + " is in sinkguard's state_dir, which commands can never reach."
	case isSocket(path) && !slices.Contains(c.config.Sockets, workspace.Resolve(path)):
		return c.outside(path, false)
	case closedToUser(path):
		return "" // the file's own mode is the cause
	case access == workspace.Hidden && !write && c.looked.any() && len(c.hiddenEnvFiles([]string{path})) > 0:
		return "" // see noteHiddenReads
	case access == workspace.Hidden:
		c.reportDenied(shown+" is hidden from commands.", nil)
		return shown + " is hidden from commands, as .env files, credentials and the entries of shell.hide are. " +
			c.config.layout.AccessFor(path, write)
	case access == workspace.Protected && workspace.Within(c.config.MirrorDir, workspace.Resolve(path)):
		return text.Line(c.config.MirrorDir) +
			" is sinkguard's record of writes (shell.mirror_dir), which commands cannot change. Leave it out."
	case access == workspace.Protected && c.config.Tier == sandbox.Seatbelt: // no listener will have asked
		return shown + " " + readOnly + " " + c.config.layout.AccessFor(path, true)
	case access == workspace.Protected:
		return shown + " " + readOnly
	case m.says(entryPhrases...) && !slices.Contains(sandbox.PrivateDirs, dir) && !c.reaches(dir, true):
		if workspace.HoldsHome(dir) || !c.config.layout.Grantable(dir, true) {
			return "removing or replacing a file in " + text.Line(dir) + " takes all of that directory, which no " +
				"call is given. Write to the file in place, or ask the user to do it."
		}
		return c.outside(dir, true)
	case access == workspace.Outside && missing != nil && c.config.Tier != sandbox.Namespaces &&
		sandbox.PrivateAncestor(path) != "":
		return "use $TMPDIR for scratch files. " + c.outside(path, true)
	case access == workspace.Writable && m.says("not permitted", "eperm") && c.config.seatbeltHolds(path):
		return shown + " is or holds protected files, so it cannot be made, changed or moved. " +
			workspace.AskFor("write", path)
	case c.config.Tier == sandbox.Namespaces && c.onlyOnMachine(path) && !c.reaches(path, write):
		return c.outside(path, write) // a running call has it, and this is its mount point
	case access == workspace.Readable, access == workspace.Outside:
		return c.outside(path, write || access == workspace.Readable)
	}
	return ""
}
