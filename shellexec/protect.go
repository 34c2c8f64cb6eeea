package shellexec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// maxDenials bounds what one call remembers of the changes that it was refused.
const maxDenials = 32

// triedToWrite introduces the refused content in a question.
const triedToWrite = " When it last ran, it tried to write:\n"

// protection is a call's state in keeping protected files as they are.
type protection struct {
	permitted []string // what a person let this call change
	guard     *protected.Guard
	denials   []*protected.Denial

	// unfinished is the process, if any, that cannot do its work whole because a change
	// was refused. The call is then stopped and rolled back.
	unfinished *intercept.Process
	locks      map[string]bool // the lock files that git holds

	tried    attempt // what earlier runs of the script were refused
	declined bool    // a person was asked about those, and did not say yes
}

func (c *call) newGuard(hidden []string) *protected.Guard {
	guard := c.session.executor.tracker.Load().Guard(c.config.layout, hidden, protected.Permits{
		Paths: c.permitted, GitConfig: c.grant.GitConfig, Repository: c.grant.Repository,
	})
	guard.BeforeWrite = c.noteWrite
	guard.Own = c.ownsEnv
	return guard
}

// ignoresRead is [intercept.Handler.Ignore]. An entry of shell.hide can cover any name.
func (c *call) ignoresRead(name string, follow bool) bool {
	return len(c.config.Hide) == 0 && !strings.HasSuffix(name, "/pnpm/rc") && c.guard.Ignores(name, follow)
}

// guardFile returns an error for a call that must not reach its file.
func (c *call) guardFile(f *intercept.File) error {
	if f.Op == intercept.Read {
		if f.Exists && c.guard.Hides(f) {
			return c.openHidden(f)
		} else if c.isLoginScript(f.Path) {
			return syscall.ENOENT
		}
		return c.openPnpmRC(f)
	}
	// Git updates the work tree first. Up to its index, it is left to show all that it needs.
	inGit := strings.Contains(f.Path, "/.git/")
	if c.unfinished != nil && (inGit || f.PID != c.unfinished.PID) {
		c.stop(c.refusalOfDenials())
		return fs.ErrPermission
	}
	if top := c.prunesLiveWorkTree(f); top != "" {
		c.stopped.add("The user's work tree " + c.show(top) + " exists, though commands may not see it, " +
			"so git was not allowed to prune it.")
		return fs.ErrPermission
	}
	err := c.denyBesideRoot(f)
	if err == nil {
		err = c.guard.Check(f)
	}
	denial, denied := errors.AsType[*protected.Denial](err)
	switch {
	case !denied:
		if inGit {
			c.noteLock(f)
		}
		return err
	case c.isRedirection(f):
		c.stop(c.decisionOn(denial))
	case c.grant.ReadOnly: // no approval would help
	default:
		if c.unfinished == nil && protected.NeedsAll(f.Process) {
			c.unfinished = &f.Process
		}
		if c.noteDenial(denial); c.unfinished != nil && denial.Needs == nil {
			c.stop(c.refusalOfDenials()) // no approval would help, so nothing is gained by letting it go on
		} else if c.unfinished != nil && f.Op == intercept.Mkdir && !inGit {
			return nil // git would give up here. The directory stays empty, and is rolled back
		}
	}
	return err
}

// prunesLiveWorkTree returns the work tree whose records git is removing, if that exists beyond
// the call's grants. Git takes one that it cannot see for deleted, with its index and reflog.
func (c *call) prunesLiveWorkTree(f *intercept.File) string {
	if f.Op != intercept.Remove || c.config.Tier == sandbox.None {
		return ""
	}
	for dir := f.Path; strings.Contains(dir, "/worktrees/"); dir = filepath.Dir(dir) {
		if top := git.WorkTree(dir); top != "" && !c.reaches(top, true) {
			line := strings.Join(f.Argv(), "\x00")
			runs := func(verb string) bool { return strings.Contains(line, "\x00worktree\x00"+verb) }
			if slices.ContainsFunc([]string{"prune", "remove", "add", "move"}, runs) {
				return top
			}
		}
	}
	return ""
}

// isLoginScript reports whether path is a start-up file of the user's that the script does not name
// and may not read. "bash -l" complains of such a file, unless it is missing.
func (c *call) isLoginScript(path string) bool {
	name := filepath.Base(path)
	return slices.Contains([]string{".profile", ".bash_profile", ".bash_login", ".bash_logout", ".bashrc"}, name) &&
		c.config.Tier != sandbox.None && c.config.layout.AccessResolved(path) == workspace.Outside &&
		!strings.Contains(c.label, name)
}

// noteDenial keeps a refused change for the result, and for the question before the script runs again.
func (c *call) noteDenial(denial *protected.Denial) {
	known := slices.ContainsFunc(c.denials, func(d *protected.Denial) bool {
		return d.Path == denial.Path || d.Needs != nil && slices.Equal(d.Needs, denial.Needs)
	})
	if !known && len(c.denials) < maxDenials {
		d := c.decisionOn(denial)
		c.denials = append(c.denials, denial)
		c.stopped.add(d.Detail + " " + d.Suggestion)
		c.rememberAttempt(d.Commands)
		c.reportDenied(d.Detail, nil)
	}
}

// noteLock keeps track of git's lock files, which it would leave behind if it were killed.
func (c *call) noteLock(f *intercept.File) {
	switch {
	case f.Op == intercept.Write && !f.Exists && strings.HasSuffix(f.Path, ".lock") && c.config.insideGrant(f.Path):
		if c.locks == nil {
			c.locks = map[string]bool{}
		}
		c.locks[f.Path] = true
	case f.Op == intercept.Rename:
		delete(c.locks, f.From)
	case f.Op == intercept.Remove:
		delete(c.locks, f.Path)
	}
}

// show returns a path as a message names it.
func (c *call) show(path string) string { return "`" + text.Line(c.relative([]string{path})[0]) + "`" }

// decisionOn returns the policy's form of a denial.
func (c *call) decisionOn(denial *protected.Denial) policy.Decision {
	d := policy.Decision{
		Verdict: policy.Deny, Reason: policy.ProtectedPath, Suggestion: c.config.layout.AccessFor(denial.Path, true),
	}
	switch name := c.show(denial.Path); {
	case workspace.Within(c.config.MirrorDir, denial.Path):
		d.Detail = c.show(c.config.MirrorDir) +
			" is sinkguard's record of writes (shell.mirror_dir), and was not changed."
		d.Suggestion = "Leave it out."
	case c.config.layout.Listed(denial.Path):
		d.Detail = name + " is protected and read-only (shell.protect), so it was not changed."
		d.Suggestion = "Tell the user what change it needs."
	case denial.Outside:
		d.Reason, d.Detail = policy.OutsideWorkspace, name+" is outside the workspace, so it was not changed."
	case denial.Hidden:
		d.Detail = name + " is hidden from commands, so it was not changed."
	case denial.Needs == nil:
		d.Detail = name + " is protected and read-only, so it was not changed."
	default:
		d.Verdict = policy.Ask
		d.Detail = name + " is protected: it is read-only unless the user approves, and was not changed."
		d.Suggestion = "If it must change and the user has not declined, send the same command again to ask them."
		for _, path := range denial.Needs {
			d.Commands = append(d.Commands, policy.ProtectedPart("change "+c.show(path), path))
		}
		if denial.Change != "" {
			d.Commands[0].Detail += triedToWrite + denial.Change
		}
	}
	return d
}

// refusalOfDenials is the refusal of a whole call for the changes that it was refused.
func (c *call) refusalOfDenials() policy.Decision {
	var paths []string
	for _, d := range c.denials {
		paths = append(paths, c.show(d.Path))
	}
	return policy.Decision{
		Verdict: policy.Deny, Reason: c.decisionOn(c.denials[0]).Reason,
		Detail:     "The command would change files that it may not: " + listPaths(paths) + ".",
		Suggestion: "Leave those files out, or tell the user what the command needs.",
	}
}

// endProtection rolls back a call that was left unfinished, and notes what the user should know.
func (c *call) endProtection() {
	if c.config.Tier == sandbox.Seatbelt && !c.grant.ReadOnly {
		c.noteGitsDenials()
	}
	if brought := c.guard.Brought; len(brought) > 0 && c.unfinished == nil {
		for i, path := range brought {
			brought[i] = c.show(path)
		}
		c.result.note("New directories hold files that tools run once the directory is opened as a project: %s.",
			listPaths(brought))
	}
	if c.unfinished == nil {
		return
	}
	for lock := range c.locks {
		if dir := filepath.Dir(lock); workspace.Resolve(dir) == dir {
			_ = os.Remove(lock) // if it stays, git says which file to remove
		}
	}
	c.refusal = new(c.refusalOfDenials())
	switch left, err := c.rollback(); {
	case err != nil:
		c.refusal.Detail += " It was stopped, and what it had changed could not be rolled back: " +
			text.Line(err.Error()) + "."
	case len(left) > 0:
		c.refusal.Detail += " It was stopped and rolled back, but for " + listPaths(left) + "."
	default:
		c.refusal.Detail += " It was stopped, and all that it had changed in the workspace was rolled back."
	}
}

// noteUnguarded tells of protected files that changed during the call without the guard's consent.
// writes are those that the journal has as the call's.
func (c *call) noteUnguarded(writes []journal.Write) {
	if !c.config.rules.NoListener {
		if paths := c.changedUnannounced(); paths != nil {
			c.result.note("Protected files changed during this call, and it was not seen to change them: %s. "+
				"Unless the user did that, they should check them.", listPaths(c.relative(paths)))
		}
		return
	}
	var paths []string
	for _, w := range writes {
		path := filepath.Join(c.config.Root, w.Path)
		if !workspace.IsDir(path) && !strings.HasSuffix(path, ".sample") && c.checkWrite(path) != nil {
			paths = append(paths, w.Path)
		}
	}
	if paths != nil {
		c.result.note("Protected files changed during this call, by the command or by the user: %s. "+
			"Tell the user to check them with `sinkguard log --diff %s`.", listPaths(paths), c.record.id)
	}
}

// checkWrite returns what the guard would have said to a write of which no notice came.
func (c *call) checkWrite(path string) error {
	return c.guard.Check(&intercept.File{Op: intercept.Write, Path: path, Flags: os.O_CREATE})
}

// changedUnannounced returns the protected paths that are new or modified with no notice. That
// is the user's work, or that of a thread which swapped a path while it was being checked.
func (c *call) changedUnannounced() (paths []string) {
	has := func(m protected.Mounts, path string) bool {
		return slices.Contains(m.Protect, path) || slices.Contains(m.GitConfig, path)
	}
	now := c.session.executor.tracker.Load().Current()
	for _, path := range slices.Concat(now.Protect, now.GitConfig) {
		info, err := os.Lstat(path)
		switch {
		case err != nil, has(c.restricted, c.guard.Origin(path)) && info.ModTime().Before(c.record.began),
			!workspace.Within(c.config.Root, path), path == c.config.MirrorDir, c.guard.Allowed(path),
			c.config.Tier == sandbox.Namespaces && has(c.mounts(), path):
		default:
			paths = append(paths, path)
		}
	}
	return paths
}
