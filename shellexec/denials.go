package shellexec

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/termtext"
	"github.com/sinkguard/sinkguard/internal/worker"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// The kernel tells a program that it was denied, and does not tell us. So the
// cause is guessed from what programs print, in lower case.
var (
	deniedPhrases = []string{
		"permission denied", "read-only file system", "operation not permitted", "resource busy", "eacces", "erofs",
	}
	offlinePhrases = []string{
		"network is unreachable", "could not resolve host", "temporary failure in name resolution", "name or service not known",
		"enetunreach", "eai_again", "getaddrinfo", "dial tcp", "dial udp", "goproxy=off", "unknownhostexception", "couldn't connect to server",
	}
	refusedPhrases = []string{"connection refused", "econnrefused"}
	missingPhrases = []string{"no such file or directory", "enoent"}

	// pathInMessage finds a quoted name, or else a word.
	pathInMessage = regexp.MustCompile(`'([^']+)'|"([^"]+)"|‘([^’]+)’|(?:unix://)?([^\s:'"‘,()]+)`)
)

const (
	maxSuspectLines = 20
	maxDenialNotes  = 3
)

// explainDenials adds a note when the sandbox is the likely cause of a failure,
// and names the setting that would allow it.
func (s *Session) explainDenials(script string, grant worker.Grant, result *Result) {
	if s.site.Tier == sandbox.None {
		return
	}
	output := result.Stderr
	if result.ExitCode != 0 || strings.Contains(script, "2>&1") {
		output += "\n" + result.Stdout
	}
	var notes []string
	suspects := 0
	for line := range strings.Lines(output) {
		note, suspect := s.explainLine(line[:min(len(line), 1000)], grant, result)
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

func (s *Session) explainLine(line string, grant worker.Grant, result *Result) (note string, suspect bool) {
	lower := strings.ToLower(line)
	says := func(phrases []string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
	}
	private := s.site.Tier == sandbox.Namespaces
	switch {
	case !grant.Network && says(offlinePhrases):
		return "the network is off. The user can turn it on with shell.network.", true
	case !grant.Network && private && says(refusedPhrases):
		return "localhost is private to this session, so servers that the user runs cannot be reached. The user can change that with shell.network.", true
	case says(deniedPhrases):
		named := false
		for _, path := range pathsIn(line, result.Dir) {
			if note := s.explainPath(path); note != "" {
				return note, true
			}
			named = true
		}
		switch {
		case s.site.Profile == "readonly":
			return "the workspace is read-only, by shell.profile.", true
		case !named && result.ExitCode != 0:
			return "commands can reach little outside the workspace. The user can grant more with shell.read, shell.write and shell.sockets.", true
		}
		return "", true
	case private && says(missingPhrases):
		for _, path := range pathsIn(line, result.Dir) {
			if s.onlyOnMachine(path) {
				return fmt.Sprintf("/tmp is private to this session, and %s is in the machine's. The user can grant it with shell.read, shell.write or shell.sockets.", termtext.Line(path)), true
			}
		}
		return "", true
	}
	return "", false
}

// onlyOnMachine reports whether path, or its folder, is in the machine's /tmp
// and not in the session's.
func (s *Session) onlyOnMachine(path string) bool {
	target := workspace.Resolve(path)
	if host, granted := s.hostPath(target); sandbox.Scaffold(target) == "" || granted && host == target {
		return false
	}
	_, err := os.Lstat(target)
	_, inGrant := s.hostPath(filepath.Dir(target))
	return err == nil || !inGrant && isDir(filepath.Dir(target))
}

// pathsIn returns the words of a message that are paths: they exist, or have a
// slash and at least their folder does.
func pathsIn(line, dir string) (paths []string) {
	for _, m := range pathInMessage.FindAllStringSubmatch(line, 40) {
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

func (s *Session) explainPath(path string) string {
	shown := termtext.Line(path)
	if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeSocket != 0 {
		return fmt.Sprintf("commands cannot connect to %s. The user can allow it with shell.sockets.", shown)
	}
	switch access := s.site.layout.Access(path); {
	case access == workspace.Hidden && workspace.Within(s.site.StateDir, workspace.Resolve(path)):
		return shown + " is in sinkguard's state_dir, which commands can never reach."
	case access == workspace.Hidden:
		return shown + " is hidden from commands, as untracked .env files and the entries of shell.hide are."
	case access == workspace.Protected:
		return shown + " is read-only, as git's hooks and config, MCP client configs and the entries of shell.protect are. The user must change it."
	case access == workspace.Readable:
		return shown + " is outside the workspace, and cannot be changed. The user can allow it with shell.write."
	case access == workspace.Outside && s.site.Tier == sandbox.Landlock && sandbox.Scaffold(path) != "":
		return shown + " is outside the workspace; use $TMPDIR for scratch files. The user can grant it with shell.read or shell.write."
	case access == workspace.Outside:
		return shown + " is outside the workspace. The user can grant it with shell.read or shell.write."
	}
	return ""
}
