package shellexec

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// listenerError says why deny rules hold only for the commands of a script, or is
// nil if they hold for every process beneath them.
func (s *resolvedConfig) listenerError() error {
	if s.Tier == sandbox.None && len(s.Deny) == 0 {
		// Being watched disables setuid programs, for which people turn the sandbox off.
		return errors.New("without a sandbox, programs are watched only if shell.deny has a rule")
	}
	return intercept.Available()
}

// onExec applies the deny rules to a program that some process of the call is starting.
func (c *call) onExec(e *intercept.Exec) bool {
	if e.Err != nil {
		c.stopped.add("A process that keeps its memory private was not allowed to start a program, since the deny rules could not be checked.")
		return false
	}
	args := append([]string{e.Path}, e.Args[min(1, len(e.Args)):]...)
	// Finding the file is most of the work, and a profile goes by its name alone.
	if len(c.config.Deny) == 0 && e.Path != "" {
		byName := policy.Command{Args: slices.Concat([]string{filepath.Base(e.Path)}, args[1:])}
		if c.config.started(byName).Verdict != policy.Deny {
			return true
		}
	}
	dir, file, exists := e.Locate()
	if !exists {
		return true // it will fail by itself
	}
	args[0] = cmp.Or(e.Path, file)
	d := c.config.started(policy.Command{Args: args, Path: file, Dir: dir})
	if d.Verdict == policy.Deny {
		c.stopped.add(strings.TrimSpace("A program that this command started was stopped. " + d.Detail + " " + d.Suggestion))
	}
	return d.Verdict != policy.Deny
}

func (s *resolvedConfig) started(c policy.Command) policy.Decision {
	d := s.policy.Started(c)
	// Git takes the verb from its own name, and starts nothing more that would come here.
	if verb, ok := strings.CutPrefix(filepath.Base(c.Args[0]), "git-"); ok && d.Verdict != policy.Deny {
		c.Args = slices.Concat([]string{"git", verb}, c.Args[1:])
		d = s.policy.Started(c)
	}
	return d
}

// stoppedPrograms gathers a few notes for the next result. It is safe for concurrent use.
type stoppedPrograms struct {
	mu    sync.Mutex
	notes []string
	ever  bool
}

func (s *stoppedPrograms) add(note string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ever = true
	if len(s.notes) < maxDenialNotes && !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

// report moves the notes to result, and reports whether any program was ever stopped.
func (s *stoppedPrograms) report(result *Result) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	result.Notes, s.notes = append(result.Notes, s.notes...), nil
	return s.ever
}

// explain notes what stood in the command's way. A stopped program reads like a
// denial by the sandbox, so then that is not guessed at.
func (c *call) explain(result *Result) {
	if !c.stopped.report(result) {
		c.session.explainDenials(c.work.Script, c.grant, result)
	}
}
