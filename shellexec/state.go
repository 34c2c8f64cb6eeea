package shellexec

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// hostPath returns where the server finds what commands see at path, and
// whether a session may have its working directory there.
func (s *Session) hostPath(path string) (host string, granted bool) {
	config := s.config()
	target := workspace.Resolve(path)
	temp := config.Tier.TempDir(s.temp)
	switch rel, inTemp := workspace.Rel(temp, filepath.Clean(path)); {
	case config.layout.Access(path) == workspace.Hidden:
		return target, false
	case config.insideGrant(target), slices.ContainsFunc(config.Read,
		func(dir string) bool { return workspace.Within(dir, target) }):
		return target, true
	case inTemp && config.layout.Access(path) == workspace.Writable:
		own := filepath.Join(s.temp, "tmp")
		host = workspace.Resolve(filepath.Join(own, rel))
		// A directory in the machine's /tmp is outside, not merely missing.
		return host, workspace.Within(own, host) &&
			(config.Tier != sandbox.Namespaces || workspace.IsDir(host) || !workspace.IsDir(target))
	}
	return target, false
}

// namedDir checks the directory that a request names.
func (s *Session) namedDir(name string) (string, error) {
	dir := workspace.Abs(s.config().Root, name)
	shown := text.Line(dir[:min(len(dir), 300)])
	switch host, granted := s.hostPath(dir); {
	case !granted:
		return "", &Refusal{
			Reason: policy.OutsideWorkspace, Detail: fmt.Sprintf("cwd %s is outside the workspace", shown),
			Suggestion: fmt.Sprintf("Use a directory in %s, or leave cwd out and cd there. %s",
				s.config().Root, s.config().layout.AccessFor(dir, false)),
		}
	case !workspace.IsDir(host):
		return "", &Refusal{
			Reason: policy.DisallowedArg, Detail: fmt.Sprintf("cwd %s is not an existing directory", shown),
			Suggestion: fmt.Sprintf("A relative cwd starts at %s. Create the directory first, or leave cwd out.",
				s.config().Root),
		}
	}
	return dir, nil
}

// currentDir returns the session's directory. If that is gone, the session
// returns to the root, and lost says so.
func (s *Session) currentDir() (dir, lost string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir != s.config().Root {
		if host, granted := s.hostPath(s.dir); !granted || !workspace.IsDir(host) {
			lost = fmt.Sprintf("The working directory %s no longer exists, so the session is back at %s.",
				text.Line(s.dir), s.config().Root)
			s.dir = s.config().Root
		}
	}
	return s.dir, lost
}

// keepDir makes later calls start where this one ended.
func (s *Session) keepDir(started string, result *Result) {
	if result.Dir != started {
		s.mu.Lock()
		if _, granted := s.hostPath(result.Dir); granted {
			s.dir = result.Dir
		} else {
			result.note("%s is outside the workspace, so the next call starts at %s.", text.Line(result.Dir),
				text.Line(s.dir))
			result.Dir = s.dir
		}
		s.mu.Unlock()
	}
	if dir, lost := s.currentDir(); lost != "" {
		result.Dir, result.Notes = dir, append(result.Notes, lost)
	}
}

const (
	// Linux starts no program with a larger variable, or with much more in all.
	maxVariable    = 128<<10 - 2
	maxEnvironment = 1 << 20
	// maxFunctions bounds the functions, with the variables that they name.
	maxFunctions = 2 << 20
)

// keepState carries a call's variables and functions into later ones. Only its own
// changes count, so that calls side by side do not undo each other's.
func (s *Session) keepState(changes worker.State, result *Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	merged := s.state.Merge(changes)
	if total, largest := size(merged.Env); total > maxEnvironment || largest > maxVariable {
		merged.Env = s.state.Env
		result.note("The variables that this call exported were not kept: one may hold 128 KiB, and all together " +
			"1 MiB. Keep large values in a file.")
	}
	functions, _ := size(merged.Functions)
	if variables, _ := size(merged.Vars); functions+variables > maxFunctions {
		merged.Functions, merged.Vars = s.state.Functions, s.state.Vars
		result.note("The functions that this call defined were not kept: with their variables, all together may hold " +
			"2 MiB.")
	}
	s.state = merged
}

func size(values worker.Changes) (total, largest int) {
	for name, value := range values.Set {
		total, largest = total+len(name)+len(value), max(largest, len(name)+len(value))
	}
	return total, largest
}

// Dir returns where the next script starts.
func (s *Session) Dir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir
}
