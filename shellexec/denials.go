package shellexec

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// The kernel tells a program that it was denied, and does not tell us. So the
// cause is guessed from what programs print, in lower case.
var (
	deniedPhrases = []string{
		"permission denied", "read-only file system", "operation not permitted", "resource busy", "eacces", "erofs",
	}
	offlinePhrases = []string{
		"network is unreachable", "could not resolve host", "temporary failure in name resolution", "name or service not known",
		"enetunreach", "eai_again", "getaddrinfo enotfound", "dial tcp: lookup", "disabled by goproxy=off", "unknownhostexception:",
	}
	refusedPhrases = []string{"connection refused", "econnrefused", "couldn't connect to server"}
	missingPhrases = []string{"no such file or directory", "enoent"}

	// searchHit is a line of grep -n or rg -n, which quotes a file and reports nothing.
	searchHit = text.LazyRegexp(`^(\S+:)?\d+:(\s{2}|\t|[^\d\s])`)
	// portInMessage finds the port of "localhost:80" or "port 80".
	portInMessage = text.LazyRegexp(`(?:localhost:|127\.0\.0\.1:|::1\]?:|port[ =])(\d+)`)
	// pathInMessage finds a quoted name, or else a word.
	pathInMessage = text.LazyRegexp(`'([^']+)'|"([^"]+)"|‘([^’]+)’|(?:unix://)?([^\s:'"‘,()]+)`)
)

const (
	maxSuspectLines = 20
	maxDenialNotes  = 3

	readOnly = "is protected and read-only, as shell.protect and the files that tools run outside the sandbox are."
)

// explainDenials adds a note when the sandbox is the likely cause of a failure,
// and names the setting that would allow it.
func (s *Session) explainDenials(script string, grant worker.Grant, result *Result) {
	if s.config.Tier == sandbox.None {
		return
	}
	output := result.Stderr + "\n"
	if result.ExitCode != 0 || strings.Contains(script, "2>&1") {
		output += result.Stdout
	}
	var notes []string
	suspects, read := 0, 0
	for line := range strings.Lines(output) {
		m := message{text: line[:min(len(line), 1000)], dir: result.Dir, failed: result.ExitCode != 0, stderr: read <= len(result.Stderr)}
		if read += len(line); !m.stderr && searchHit().MatchString(m.text) {
			continue
		}
		note, suspect := s.explainLine(m, grant)
		if note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
		if suspect {
			suspects++
		}
		if suspects == maxSuspectLines || len(notes) == maxDenialNotes {
			break
		}
	}
	for _, note := range notes {
		result.note("The sandbox is the likely cause: %s", note)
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
func (s *Session) explainLine(m message, grant worker.Grant) (note string, suspect bool) {
	private := s.config.Tier == sandbox.Namespaces
	switch {
	case !grant.Network && (m.says(offlinePhrases...) || !private && m.says("couldn't connect to server")):
		return "the network is off. The user can turn it on with shell.network.", true
	case !grant.Network && private && m.says(refusedPhrases...):
		if !missedServer(m) {
			return "", true
		}
		return "localhost is private to this session, so servers that the user runs cannot be reached. The user can change that with shell.network.", true
	case !private && m.says("out of pty devices"):
		return "the landlock tier has no pseudo-terminals, and no setting adds them. Use pipes.", true
	case private && m.says("cannot create special file", "unsupported file type") && m.says("/.env", " .env"):
		return "untracked .env files are hidden from commands, and cannot be copied. Leave them out.", true
	case m.says("fatal: not a git repository (or any") && workspace.Within(s.config.Root, m.dir):
		return explainNoRepository(s.config.Root), true
	case m.says(deniedPhrases...):
		return s.explainDenied(m), true
	case m.says(missingPhrases...):
		return s.explainMissing(m), true
	}
	return "", false
}

func (s *Session) explainMissing(m message) string {
	for _, path := range pathsIn(m.text, m.dir) {
		if s.config.Tier == sandbox.Namespaces && s.onlyOnMachine(path) {
			return fmt.Sprintf("/tmp is private to this session, and %s is in the machine's. The user can grant it with shell.read, shell.write or shell.sockets.", text.Line(path))
		}
		// A pattern matches nothing in a directory that cannot be listed.
		if at := strings.IndexAny(path, "*?["); at >= 0 {
			if dir := workspace.Resolve(filepath.Dir(path[:at+1])); isDir(dir) && s.config.layout.Access(dir) == workspace.Outside {
				return s.explainPath(dir, false)
			}
		}
	}
	return ""
}

func (s *Session) explainDenied(m message) string {
	paths := pathsIn(m.text, m.dir)
	for _, path := range paths {
		if note := s.explainPath(path, m.says("read-only file system", "erofs")); note != "" {
			return note
		}
	}
	switch {
	case !m.stderr && !m.failed:
		return ""
	case s.config.Profile == "readonly" && (len(paths) == 0 || slices.ContainsFunc(paths, s.config.insideGrant)):
		return "the workspace is read-only, by shell.profile."
	case len(paths) == 0 && m.stderr && m.failed && !m.says("operation not permitted", "resource busy"):
		return "commands can reach little outside the workspace. The user can grant more with shell.read, shell.write and shell.sockets."
	}
	return ""
}

// explainNoRepository explains a workspace that is only a part of a repository.
func explainNoRepository(root string) string {
	if top := git.Top(root); top != "" && top != root {
		return fmt.Sprintf("the repository starts at %s, above the workspace. For git to work, the user can make that shell.root.", text.Line(top))
	}
	return ""
}

// missedServer reports whether a refused connection may have been meant for a
// server on the machine. The kernel's tables tell, so nothing is connected to.
func missedServer(m message) bool {
	named := portInMessage().FindStringSubmatch(m.text)
	if named == nil {
		return m.failed
	}
	port, _ := strconv.Atoi(named[1]) // digits; too many of them match no socket
	listening := regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A `, port))
	return slices.ContainsFunc([]string{"/proc/net/tcp", "/proc/net/tcp6"}, func(table string) bool {
		sockets, _ := os.ReadFile(table) // a machine may have no IPv6
		return listening.Match(sockets)
	})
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
func (s *Session) onlyOnMachine(path string) bool {
	target := workspace.Resolve(path)
	if host, granted := s.hostPath(target); sandbox.PrivateAncestor(target) == "" || granted && host == target {
		return false
	}
	_, err := os.Lstat(target)
	_, inGrant := s.hostPath(filepath.Dir(target))
	return err == nil || !inGrant && isDir(filepath.Dir(target))
}

// pathsIn returns the words of a message that are paths: they exist, or have a
// slash and at least their directory does.
func pathsIn(line, dir string) (paths []string) {
	for _, m := range pathInMessage().FindAllStringSubmatch(line, 40) {
		word := m[1] + m[2] + m[3] + m[4]
		// What stands before the first colon is the program that complains.
		if strings.HasPrefix(line, word+": ") && strings.Count(line, ": ") > 1 {
			continue
		}
		path := workspace.Abs(dir, word)
		if _, err := os.Lstat(path); err == nil || strings.Contains(word, "/") {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s *Session) explainPath(path string, writing bool) string {
	shown := text.Line(path)
	if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeSocket != 0 {
		return fmt.Sprintf("commands cannot connect to %s. The user can allow it with shell.sockets.", shown)
	}
	switch access := s.config.layout.Access(path); {
	case access == workspace.Hidden && workspace.Within(s.config.StateDir, workspace.Resolve(path)):
		return shown + " is in sinkguard's state_dir, which commands can never reach."
	case closedToUser(path):
		return "" // the file's own mode is the cause
	case access == workspace.Hidden:
		return shown + " is hidden from commands, as untracked .env files and the entries of shell.hide are."
	case access == workspace.Protected && workspace.Within(s.config.MirrorDir, workspace.Resolve(path)):
		return text.Line(s.config.MirrorDir) + " is sinkguard's record of writes (shell.mirror_dir), which commands cannot change. Leave it out."
	case access == workspace.Protected:
		return shown + " " + readOnly
	case access == workspace.Readable, access == workspace.Outside && writing:
		return shown + " is outside the workspace, and cannot be changed. The user can allow it with shell.write."
	case access == workspace.Outside && s.config.Tier == sandbox.Landlock && sandbox.PrivateAncestor(path) != "":
		return shown + " is outside the workspace; use $TMPDIR for scratch files. The user can grant it with shell.read or shell.write."
	case access == workspace.Outside:
		return shown + " is outside the workspace. The user can grant it with shell.read or shell.write."
	}
	return ""
}
